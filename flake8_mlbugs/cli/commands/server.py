"""`mlbugs server`: the language server."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from flake8_mlbugs.cli.terminal import complain
from flake8_mlbugs.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the only transport; some editors pass this")


def run(arguments: Namespace) -> int:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    if sys.stdin.isatty():
        complain("this command is for an editor to start; it now waits for one (Ctrl-C ends it)", "warning")
    from flake8_mlbugs.server.handlers import serve

    return serve()
