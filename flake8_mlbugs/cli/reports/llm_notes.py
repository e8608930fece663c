"""How reports speak of tier 2: a remark's frame, what was not sent, and what it cost."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import TYPE_CHECKING

from flake8_mlbugs.cli.formats.frames import code_line
from flake8_mlbugs.cli.formats.outcome import counted
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.review.llm.limits import tokens_in
from flake8_mlbugs.review.llm.opinion import NotSent, Remark, Why

if TYPE_CHECKING:
    from flake8_mlbugs.review.llm.sending import Usage

_BRIEF_ITEMS = 5


def message_of(remark: Remark) -> str:
    return remark.message if remark.cross_checked else f"{remark.message} (not cross-checked)"


def frame_lines(remark: Remark, indent: int) -> Iterator[Line]:
    width = max((len(str(row)) for row, _ in remark.frame), default=0)
    for row, text in remark.frame:
        is_cited = row == remark.span.row
        mark = " " * indent + ("> " if is_cited else "  ")
        yield [(mark, "magenta"), *code_line(str(row), width, text, "bold" if is_cited else "")]


def amount(sizes: Sequence[int]) -> str:
    return f"{counted(len(sizes), 'request')} ({sum(sizes):,} bytes, about {tokens_in(sum(sizes)):,} tokens)"


def tokens(usage: Usage) -> str:
    return f"{'about ' * usage.is_estimate}{usage.input_tokens + usage.output_tokens:,} tokens"


def cost(usage: Usage) -> str:
    cached = f" {counted(usage.cached, 'more answer')} came from the cache." if usage.cached else ""
    both = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    return f"{counted(usage.requests, 'request')} used {tokens(usage)} ({both}).{cached}"


def not_sent(left_out: Sequence[NotSent], show: Callable[[str], str], *, briefly: bool = False) -> list[str]:
    """A sentence for each reason."""
    sentences = []
    for why in Why:
        items = [
            show(each.path) + (f" ({_listed(each.names, briefly)})" if each.names else "")
            for each in left_out
            if each.why is why
        ]
        if items:
            sentences.append(f"Not sent ({why.value}): {_listed(items, briefly)}.")
    return sentences


def name_of(reason: Enum) -> str:
    """As JSON gives it."""
    return reason.name.lower().replace("_", "-")


def _listed(items: Sequence[str], briefly: bool) -> str:
    more = len(items) - _BRIEF_ITEMS if briefly else 0
    return ", ".join(items[:_BRIEF_ITEMS]) + f" and {more} more" if more > 0 else ", ".join(items)
