"""The ``aoemf`` command. Imports are deferred, so that Ctrl-C during them is handled too."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a subcommand. Invalid input or an interrupt exits with a message and no traceback.

    Args:
        arguments: The command line without the program name; by default ``sys.argv[1:]``.
    """
    options = _build_parser().parse_args(arguments)
    try:
        options.run(options)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print(options.interrupt_message, file=sys.stderr)
        sys.exit(130)


def _run_report(options: argparse.Namespace) -> None:
    from aoemf.report import write_report

    print(write_report(options.directory, options.out, options.period, options.trials), end="")


def _run_sweep(options: argparse.Namespace) -> None:
    try:
        from aoemf.sweep._runner import run_sweep
    except ModuleNotFoundError as error:
        sys.exit(f"A sweep needs {error.name}: install aoemf's `notebooks` extra.")
    if options.scheduler:
        os.environ["AOEMF_SCHEDULER"] = options.scheduler
    run_sweep(options.spec, options.out)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("aoemf")
    commands = parser.add_subparsers(required=True)

    summary = "write one HTML page on a study, and print the next trials"
    report = commands.add_parser("report", help=summary, description=summary)
    report.add_argument("directory", type=Path, help="holds the study's tables and study.yml")
    report.add_argument("--out", type=Path, help="default: report-<directory name>.html")
    report.add_argument("--period", help="the period that the next trials run in")
    report.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help="how many trials to plan; default: one, and the control if it opens the period",
    )
    report.set_defaults(run=_run_report, interrupt_message="Interrupted.")

    summary = "run a notebook at every point of a parameter grid"
    sweep = commands.add_parser("sweep", help=summary, description=summary)
    sweep.add_argument("spec", type=Path, help="a YAML file with notebook, grid and parameters")
    sweep.add_argument("--out", type=Path, help="default: <spec name>-results, beside the spec")
    sweep.add_argument("--scheduler", help="a Dask scheduler's address; default: local cores")
    resume = "Interrupted. Finished points and runs are saved; the same command resumes."
    sweep.set_defaults(run=_run_sweep, interrupt_message=resume)
    return parser


if __name__ == "__main__":
    main()
