"""The options of tier 2, shared by `review` and `grade`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.review.llm.endpoint import (
    DEFAULT_MODEL,
    DEFAULT_TIMEOUT,
    LLM,
    Endpoint,
    require_extra,
    resolve_endpoint,
)
from flake8_mlbugs.review.llm.limits import DEFAULT_CONTEXT, DEFAULT_JOBS, DEFAULT_MAX_TOKENS, Limits

if TYPE_CHECKING:
    from flake8_mlbugs.review.llm.context.plans import Request


class LLMOptions(NamedTuple):
    """A dry run has a `folder` and no `endpoint`."""

    endpoint: Endpoint | None
    limits: Limits
    use_cache: bool
    folder: str = ""


def add_llm_options(parser: ArgumentParser, *, many_requests: bool = False) -> None:
    add = parser.add_argument_group("language model", "The key is read from MLBUGS_LLM_API_KEY.").add_argument
    add("--llm", action="store_true", help="also send the code to a language model")
    add("--llm-dry-run", metavar="DIR", help="write each request into DIR as a text file, and send nothing")
    add("--llm-base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: DeepInfra)")
    add("--llm-model", metavar="NAME", help=f"default: {DEFAULT_MODEL}")
    add("--llm-timeout", metavar="SECONDS", type=float, help=f"per attempt (default: {DEFAULT_TIMEOUT:g})")
    add("--llm-context", metavar="TOKENS", type=int, help=f"the model's window (default: {DEFAULT_CONTEXT})")
    add("--llm-jobs", metavar="N", type=int, help=f"requests at a time (default: {DEFAULT_JOBS})")
    if many_requests:
        add("--llm-max-tokens", metavar="TOKENS", type=int, help=f"in all (default: {DEFAULT_MAX_TOKENS})")
        add("--llm-max-files", metavar="N", type=int, help="send code of at most N files")
        add("--llm-no-cache", action="store_true", default=None, help="neither use nor store answers")


def llm_options_from(arguments: Namespace) -> LLMOptions | None:
    """None without `--llm` or a dry run, whatever the environment holds. Raises UsageError."""
    given = {
        name.removeprefix("llm_"): value
        for name, value in vars(arguments).items()
        if name.startswith("llm_") and value is not None
    }
    if not arguments.llm and "dry_run" not in given:
        for name in given:
            raise UsageError(f"--llm-{name.replace('_', '-')} has no effect without --llm")
        return None
    for name in ("base_url", "dry_run"):
        if given.get(name) == "":  # an unset shell variable must not send the code to the default
            raise UsageError(f"--llm-{name.replace('_', '-')} is empty")
    limits = Limits(
        **{name: given[name] for name in ("context", "max_tokens", "max_files", "jobs") if name in given}
    )
    if "dry_run" in given:
        require_extra()
        return LLMOptions(None, limits, False, given["dry_run"])
    wanted = LLM(**{name: given[name] for name in ("base_url", "model", "timeout") if name in given})
    return LLMOptions(resolve_endpoint(wanted), limits, "no_cache" not in given)


def dry_run(requests: Sequence[Request], folder: str, left_out: Sequence[str]) -> list[Line]:
    """Writes the requests, and gives the lines that say so. Raises UsageError."""
    from flake8_mlbugs.review.llm.dry_run import write_requests

    sizes = [each.message.size for each in requests]
    paths = write_requests(requests, folder)
    return [
        [("Dry run: nothing was sent.", "bold")],
        *([(f"{size:>9,} bytes  {path}", "")] for path, size in zip(paths, sizes, strict=True)),
        [(f"In all {llm_notes.amount(sizes)}.", "")],
        *([(each, "")] for each in left_out),
    ]
