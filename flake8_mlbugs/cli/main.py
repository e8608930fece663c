"""Picks the subcommand, and turns errors and signals into an exit status."""

from __future__ import annotations

import argparse
import atexit
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from flake8_mlbugs import __version__
from flake8_mlbugs.cli.terminal import complain
from flake8_mlbugs.collector import tune_own_process
from flake8_mlbugs.errors import UsageError

COMMANDS = {
    "check": "Check scripts and notebooks for machine-learning bugs.",
    "explain": "List the training loops, fits and evaluations, and how far each could be judged.",
    "clean": "Empty the cache.",
    "review": "Audit a whole project: inventory, checklist and ranked findings.",
    "grade": "Grade a submission against a task.",
    "rule": "Print the manual page of a rule.",
    "server": "Run the language server for editors, on standard input and output.",
    "shapes": "Print a file with the inferred shape beside each assignment.",
}
"""Each is a module of `cli.commands` with `add_arguments(parser)` and `run(arguments) -> int`.
One that has `respelled(argv)` may rewrite its arguments before they are parsed."""

FAILED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def run() -> NoReturn:
    """The entry point of the process."""
    tune_own_process()
    outcome: list[int] = []
    atexit.register(_end_at_once, outcome)  # the first to be registered is the last to run
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    # A stream that was closed before the start, as by `>&-`, is None. The exit status is still wanted.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = main(sys.argv[1:])
    except OSError:  # standard error would not take the complaint
        status = FAILED
    finally:
        _discard_unwritten()
    outcome.append(status)
    sys.exit(status)


def _end_at_once(outcome: Sequence[int]) -> None:
    """Spares Python the freeing of every module and tree. A tracer may have yet to save its data."""
    if outcome and not sys.gettrace():
        _discard_unwritten()
        os._exit(outcome[0])


def main(argv: Sequence[str]) -> int:
    try:
        try:
            arguments = _parse(argv)
            status: int = arguments.run(arguments)
            return status
        finally:
            sys.stdout.flush()
    except UsageError as error:
        complain(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        complain(str(error))
    except Exception:  # Python's own exit status for this, 1, would read as "findings"
        import traceback

        traceback.print_exc()
        complain("internal error; please report the traceback above")
    return FAILED


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    if argv and argv[0] in COMMANDS:
        return _parse_command(argv[0], argv[1:])
    parser = argparse.ArgumentParser(
        prog="mlbugs", description="Finds the machine-learning bugs that never crash.", allow_abbrev=False
    )
    parser.add_argument("-V", "--version", action="version", version=f"mlbugs {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.parse_args(argv)  # exits with the help, the version or an error
    raise UsageError("the command must come first")


def _parse_command(name: str, argv: Sequence[str]) -> argparse.Namespace:
    module = importlib.import_module(f"flake8_mlbugs.cli.commands.{name}")
    parser = argparse.ArgumentParser(prog=f"mlbugs {name}", description=COMMANDS[name], allow_abbrev=False)
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    # Paths may come on both sides of an option; after "--" nothing is an option.
    parse = parser.parse_args if "--" in argv else parser.parse_intermixed_args
    return parse(getattr(module, "respelled", list)(argv))


def _discard_unwritten() -> None:
    """Python flushes both streams again on exit, which would fail a second time."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
