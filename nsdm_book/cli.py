"""The `nsdm` command."""

import argparse
import inspect
import sys
import textwrap
from collections.abc import Sequence

import joblib

from nsdm_book.subjects import experiments
from nsdm_lib.signals import exit_on_sigterm, orphans_die


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line; a user's mistake ends with one line and status 1."""
    try:
        _record(_parser().parse_args(arguments))
    except ModuleNotFoundError as error:
        sys.exit(
            f"nsdm: {error}. The experiments need the `book` extra: "
            'run `pip install ".[book]"` in a clone of the book.'
        )


def _record(options: argparse.Namespace) -> None:
    from nsdm_book.subjects.recording import record  # which needs the extra

    if options.jobs == 0:
        sys.exit("nsdm: --jobs must be at least 1, or -1 for all cores")
    try:
        with (
            joblib.parallel_config("loky", n_jobs=options.jobs, **orphans_die()),
            exit_on_sigterm(),
        ):
            path = record(
                options.name,
                options.scale,
                out=options.out,
                device=options.device,
                data=options.data,
                overwrite=options.overwrite,
            )
    except (OSError, ValueError) as error:
        sys.exit(f"nsdm: {error}")
    except KeyboardInterrupt:
        print("nsdm: interrupted; the same command resumes", file=sys.stderr)
        sys.exit(130)
    print(path)


class _DescribeExperiments(argparse.Action):
    """`--help`, followed by the named experiment's scales or by a list of all experiments."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, *_: object
    ) -> None:
        print(parser.format_help())
        for name in [options.name] if options.name else experiments.names():
            module = experiments.find(name)
            summary = (inspect.getdoc(module) or "").partition("\n")[0]
            print(f"{name} ({', '.join(module.SCALES)})\n  {summary}")
            if options.name:
                for scale, chosen in module.SCALES.items():
                    listed = ", ".join(f"{key}={value}" for key, value in chosen.items())
                    print(f"\n--scale {scale}\n{textwrap.indent(textwrap.fill(listed), '  ')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nsdm", description="The book's long experiments.")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "record",
        add_help=False,
        help="run an experiment and write its result",
        description="Run an experiment and write OUT/NAME-SCALE.nc. "
        "If it is interrupted, the same command resumes it.",
    )
    add = command.add_argument
    add("name", choices=experiments.names(), metavar="NAME", help="one of: %(choices)s")
    add(
        "-h",
        "--help",
        action=_DescribeExperiments,
        nargs=0,
        help="show this help; after NAME, with the settings of its scales",
    )
    add("--scale", default="book", help="one of the experiment's scales (default: %(default)s)")
    add("--device", default="cpu", help="a PyTorch device, such as cuda (default: %(default)s)")
    add("--out", default="results", help="the output folder (default: %(default)s)")
    add("--data", help="a folder or archive of CIFAR-10's binary version (default: download it)")
    add("--jobs", type=int, help="worker processes (default: the experiment chooses)")
    add("--overwrite", action="store_true", help="replace an existing result, once finished")
    return parser
