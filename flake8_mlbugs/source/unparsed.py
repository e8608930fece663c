"""What a module's text tells without the parser."""

from __future__ import annotations

import re

from flake8_mlbugs.source.modules import SourceModule

_STRING_OR_COMMENT = re.compile(
    "|".join(
        [
            r"#[^\n]*",
            *(rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*(?:{q * 3})?" for q in "'\""),
            *(rf"{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}?" for q in "'\""),
        ]
    ),
    re.DOTALL,
)
_DEFINITION = re.compile(r"^(?:def|class)[ \t]+(\w+).*(?:\n(?:[ \t)].*)?$)*", re.MULTILINE)
_STAR_IMPORT = re.compile(r"import[\s\\]*\*")


def code_of(module: SourceModule) -> str:
    """The text with no comment, string or continued line. That takes a tenth of the time of parsing."""
    source = module.source.replace("\r\n", "\n").replace("\r", "\n")
    return _STRING_OR_COMMENT.sub(" ", source).replace("\\\n", " ")


def may_offer(module: SourceModule, name: str) -> bool:
    """Whether a module may bind a name at its top level. Most that do not are so spared the parser."""
    if module.memo(_may_have_stars, module):
        return True
    return name in module.source and (module.is_parsed or name in module.memo(_outer_words, module))


def _may_have_stars(module: SourceModule) -> bool:
    return _STAR_IMPORT.search(module.source) is not None


def _outer_words(module: SourceModule) -> frozenset[str]:
    """Those outside its functions and classes, and the names of these."""
    return frozenset(re.findall(r"\w+", _DEFINITION.sub(r"\1", code_of(module))))
