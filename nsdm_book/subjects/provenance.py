"""What a recorded run says about its origin: code, hardware and cost. No host names or paths."""

import contextlib
import platform
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import psutil
import torch


def commit() -> str:
    """The library's commit, with "+modified" if any module in use differs from it.

    Outside a checkout of the library this is its version instead.
    """
    here = Path(__file__)
    files = [
        Path(module.__file__)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in ("nsdm_lib", "nsdm_book") and module.__file__
    ]

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=here.parent, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    try:
        # An installed copy may lie inside some other project's repository.
        git("ls-files", "--error-unmatch", here.name)
        root = git("rev-parse", "--show-toplevel")
        in_use = [str(file) for file in files if file.resolve().is_relative_to(root)]
        modified = "+modified" if git("status", "--porcelain", "--", *in_use) else ""
        return git("rev-parse", "--short=10", "HEAD") + modified
    except (OSError, subprocess.CalledProcessError):
        installed = (each.version for each in distributions(name="nsdm-lib"))
        return f"nsdm-lib {next(installed, 'of an unknown version')}"


def machine(device: str) -> str:
    """The processor's model and number of cores, and the accelerator if one is used."""
    model = platform.processor() or platform.machine()
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            model = found[1]
    processor = f"{model}, {psutil.cpu_count()} cores"
    kind = torch.device(device).type
    if kind == "cpu":
        return processor
    return f"{torch.cuda.get_device_name(device) if kind == 'cuda' else kind} with {processor}"


def cpu_seconds() -> float:
    """User and system time so far, of this process and of all its workers."""
    this, total = psutil.Process(), 0.0
    for process in [this, *this.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
