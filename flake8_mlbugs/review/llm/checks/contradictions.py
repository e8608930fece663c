"""Whether a remark says that something is missing which the analysis saw."""

from __future__ import annotations

import re
from collections.abc import Collection

from flake8_mlbugs.engine.reach import Deed

_SPELLINGS = {
    Deed.CLEARING: r"zero_grad",
    Deed.BACKWARD: r"backward",
    Deed.STEP: r"opt\w*\.step",
    Deed.SCHEDULING: r"\w*sched\w*\.step",
    Deed.EVAL_MODE: r"eval",
    Deed.NO_GRADIENTS: r"no_grad",
}
_IN_WORDS = {
    Deed.CLEARING: r"gradients are (?:never|not) (?:cleared|zeroed|reset)"
    r"|(?:never|does not) (?:clears?|zeroe?s?|resets?) (?:the |its )?gradients",
    Deed.STEP: r"optimi[sz]er (?:is (?:never|not) stepped|never steps)",
    Deed.SCHEDULING: r"scheduler (?:is (?:never|not) stepped|never steps)",
    Deed.EVAL_MODE: r"(?:never|not) (?:put|set|switched) (?:in|into|to) eval(?:uation)? mode",
}
_CLAUSE_END = re.compile(r"[,;:]|\.(?:\s|$)|\b(?:so|which|because|and|causing)\b")
# "It is not called for the last batch" is another claim than "it is not called".
_QUALIFIED = re.compile(
    r"\b(?:when|if|unless|except|only|after|until|between|for|on|first|last|final|other|second|every|each)\b"
)
_CONDITION = re.compile(r"\b(?:when|if|unless|except|only|after)\b")


def _absence(deed: Deed) -> re.Pattern[str]:
    call = rf"(?:[\w.]+\.)?{_SPELLINGS[deed]}(?:\(\))?(?![\w.])"
    forms = [
        rf"\b{call}(?: call)? is (?:missing|absent|omitted|(?:never|not) (?:called|used|invoked))",
        rf"\b(?:missing|no|lacks|without|never calls|does not call)"
        rf"(?: an?| the)?(?: call to| calling)? {call}",
    ]
    return re.compile("|".join([*forms, *filter(None, [_IN_WORDS.get(deed)])]))


_ABSENCES = {deed: _absence(deed) for deed in Deed}


def contradiction(message: str, proven: Collection[Deed]) -> Deed | None:
    """Only a plain claim counts. One that holds under a condition is left to the second request."""
    text = message.lower().replace("`", "")
    if _CONDITION.search(text):
        return None
    clauses = [each for each in _CLAUSE_END.split(text) if not _QUALIFIED.search(each)]
    return next((deed for deed in Deed if deed in proven and any(map(_ABSENCES[deed].search, clauses))), None)
