"""Jupyter kernels forked from one process that has already imported the large libraries.

Every page would spend six seconds on those imports. It still gets a process of its own, and
imports the book's packages itself. `make nbval` executes the pages in ordinary kernels.
"""

import multiprocessing
import os
import sys
import threading
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.provisioning import LocalProvisioner


def kernel_manager(pages: int) -> type[AsyncKernelManager]:
    """For so many pages. A few gain nothing, and only on Linux can these libraries be forked."""
    if pages < 3 or sys.platform != "linux":
        return AsyncKernelManager
    multiprocessing.set_forkserver_preload(["__main__", __name__, "preloaded"])
    return ForkingManager


class ForkedKernel(multiprocessing.context.ForkServerProcess):
    """It has as much of `subprocess.Popen`'s interface as a provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], folder: str, environment: dict[str, str]) -> None:
        super().__init__()
        self.arguments, self.folder, self.environment = arguments, folder, environment

    def run(self) -> None:
        from ipykernel.kernelapp import launch_new_instance

        os.chdir(self.folder)
        del sys.path[0]  # It is where the build was started. The kernel adds its own folder.
        os.environ.update(self.environment)
        threading.Thread(target=end_with_the_build, daemon=True).start()
        launch_new_instance(self.arguments, parent_handle=os.getppid())

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self) -> int | None:
        self.join()
        return self.exitcode

    def send_signal(self, number: int) -> None:
        if self.is_alive():
            os.kill(self.pid, number)


def end_with_the_build() -> None:
    multiprocessing.parent_process().join()
    os._exit(1)


class ForkingProvisioner(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> KernelConnectionInfo:
        self.process = ForkedKernel(cmd[cmd.index("-f") :], options["cwd"], options["env"])
        self.process.start()
        self.pid = self.process.pid
        return self.connection_info


class ForkingManager(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.provisioner = ForkingProvisioner(kernel_spec=self.kernel_spec, parent=self)
