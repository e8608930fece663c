"""Findings as text and as HTML. The front end shows the one that it can."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence

from flake8_mlbugs.escaping import printable
from flake8_mlbugs.ipython.checking import Item, Step

MAX_CODE_CHARS = 160
_COLOURS = {"error": "#e5484d", "warning": "#d98a00", "info": "#3b8eea"}
_BOX = "margin:6px 0;padding:6px 10px;border-left:4px solid {};background:rgba(128,128,128,.09)"
_CODE = "margin:2px 0 4px 1.5em;padding:0;background:none;white-space:pre-wrap"
_NO_MATH = "tex2jax_ignore mathjax_ignore"
"""Jupyter would typeset what stands between two dollar signs."""


def bundle(items: Sequence[Item], remarks: Sequence[str] = ()) -> dict[str, str]:
    """By MIME type. Remarks are sentences that follow the findings."""
    lines = [*(line for item in items for line in _lines(item)), *(f"mlbugs: {each}" for each in remarks)]
    blocks = [*map(_box, items), *(f"<div>mlbugs: {_escaped(each)}</div>" for each in remarks)]
    return {
        "text/plain": "\n".join(map(printable, lines)),
        "text/html": f'<div class="{_NO_MATH}">{"".join(blocks)}</div>',
    }


def _lines(item: Item) -> Iterator[str]:
    yield f"mlbugs {item.severity}: {item.code} {item.at.message}"
    if item.at.place:
        yield f"  {item.at.place}: {_code(item.at)}"
    for step in item.trail:
        yield f"  note: {step.message}"
        if step.place:
            yield f"    {step.place}: {_code(step)}"
    if item.fix:
        yield f"  help: {item.fix}"


def _box(item: Item) -> str:
    colour = _COLOURS[item.severity]
    title = f'<b style="color:{colour}">mlbugs {item.severity}: {item.code}</b>'
    parts = [
        f"<div>{title} {_escaped(item.at.message)}</div>",
        _quoted(item.at),
        *(f"<div><b>note:</b> {_escaped(step.message)}</div>{_quoted(step)}" for step in item.trail),
        f"<div><b>help:</b> {_escaped(item.fix)}</div>" if item.fix else "",
    ]
    return f'<div style="{_BOX.format(colour)}">{"".join(parts)}</div>'


def _quoted(step: Step) -> str:
    place = f'<span style="opacity:.65">{_escaped(step.place)}:</span>'
    return f'<pre style="{_CODE}">{place} {_escaped(_code(step))}</pre>' if step.place else ""


def _code(step: Step) -> str:
    return step.code if len(step.code) <= MAX_CODE_CHARS else step.code[:MAX_CODE_CHARS] + "..."


def _escaped(text: str) -> str:
    return html.escape(printable(text))
