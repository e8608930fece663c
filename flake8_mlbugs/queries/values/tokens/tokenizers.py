"""A tokenizer's special tokens, and how it is set up at some moment."""

from __future__ import annotations

import re

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ancestors_through,
    operands_through,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Choice,
    Const,
    External,
    Value,
    constant,
    entries_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import (
    AttributeSet,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.families import families_of

_SPECIAL = re.compile(r"(pad|eos|bos|unk|sep|cls|mask)_token(_id)?")
_SAME_TOKEN = frozenset({ops.TENSOR, ops.TO, ops.CAST, ops.ITEM, ops.UNSTABLE})
_SETTINGS = ("padding_side", "pad_token", "pad_token_id", "add_eos_token", "add_bos_token", "chat_template")
END_TEXTS = ("</s>", "<|endoftext|>", "<|end_of_text|>", "<eos>")


def specials(value: Value | None) -> set[str]:
    """Which special tokens, or their ids, it may be: {"eos"} for `tokenizer.eos_token_id`."""
    if value is None:
        return set()
    value = unwrapped(value, _SAME_TOKEN)
    made = value.origin
    if made and made.op in (ops.EITHER, ops.OR):
        return {name for each in made.args for name in specials(each)}
    if made and made.name == "convert_tokens_to_ids" and made.args[1:]:
        return specials(made.args[1])
    named = _SPECIAL.fullmatch(value.name) if isinstance(value, Attribute) else None
    return {named[1]} if named else {"eos"} if constant(value) in END_TEXTS else set()


def owner_of(token: Value) -> Value | None:
    """The tokenizer or config that a special token was read from."""
    read = (each for each in ancestors_through(token, _SAME_TOKEN | {ops.EITHER, ops.OR}) if specials(each))
    return next((each.owner for each in read if isinstance(each, Attribute)), None)


def is_pad(value: Value | None) -> bool:
    """Where a tokenizer has no pad token, its EOS stands in."""
    if value is None or isinstance(value, Const):
        return False
    return bool(specials(value) & {"pad", "eos"}) or (not value.types and hints.named(value, ("pad",)))


def is_ignored_label(value: Value | None) -> bool:
    """-100, or another label that no class has."""
    if value is None:
        return False
    value = unwrapped(value, _SAME_TOKEN)
    number = constant(value)
    if isinstance(value, Const):
        return isinstance(number, int | float) and number < 0
    name = value.name if isinstance(value, Attribute | External) else ""
    return name.lower().endswith("ignore_index") or hints.named(value, ("ignore",))


def is_real_id(filler: Value) -> bool:
    """Whether it is known not to be a label that losses leave out."""
    if isinstance(filler, Choice):
        return all(map(is_real_id, filler.options()))
    if isinstance(filler, Const):
        return isinstance(filler.value, int | float) and filler.value >= 0
    return is_pad(filler) and not hints.named(filler, ("label", "value", "ignore"))


def _settings(program: Program) -> dict[Value, list[AttributeSet]]:
    found: dict[Value, list[AttributeSet]] = {}
    for each in program.events(AttributeSet):
        if each.name in _SETTINGS:
            _note(found, each)
    for call in program.calls(Op(".add_special_tokens")):
        if pad := entries_of(call.inputs[-1]).get("pad_token"):
            _note(found, AttributeSet(call, call.first, "pad_token", pad))
    return found


def _note(found: dict[Value, list[AttributeSet]], setting: AttributeSet) -> None:
    for owner in {setting.owner, *setting.owner.options()}:
        found.setdefault(owner, []).append(setting)


def settings_of(program: Program, tokenizer: Value, at: Site, *names: str) -> list[AttributeSet]:
    """Those that may be in force at a site, the latest first. `from_pretrained` makes the earliest."""
    owners = dict.fromkeys((tokenizer, *tokenizer.options()))
    made = [each for owner in owners for each in program.shared(_settings).get(owner, ())]
    for loaded in filter(None, (each.arguments for each in owners)):
        made += [AttributeSet(loaded, tokenizer, *each) for each in loaded.keywords.items()]
    found = []
    for each in sorted(dict.fromkeys(made), key=lambda each: -each.at.born):
        # Another entry point may have run before this one.
        is_elsewhere = each.at.entry is not at.entry and each.at.entry.function is not None
        if each.name in names and (is_elsewhere or each.at.born < at.born):
            if compatible(each.at.guards, at.guards):
                found.append(each)
                if not is_elsewhere and is_sure(each.at, at):
                    break
    return found


def is_sure(earlier: Site, later: Site) -> bool:
    """Whether every run that gets to `later` takes the branches that lead to `earlier`."""
    taken = {(each.key, each.test, each.truth) for each in later.guards}
    return all((each.key, each.test, each.truth) in taken for each in earlier.guards)


def side_of(program: Program, tokenizer: Value, at: Call) -> tuple[str | None, Site | None]:
    """Where it pads at a call, and the place that chose that if one did."""
    if given := at.keywords.get("padding_side"):
        return _side(given), at
    settings = settings_of(program, tokenizer, at, "padding_side")
    sides = {_side(each.value) for each in settings}
    if not any(is_sure(each.at, at) and each.at.born < at.born for each in settings):
        is_open = tokenizer.arguments is not None and tokenizer.arguments.open_keywords
        sides |= {each and each.side for each in families_of(program, tokenizer) if not is_open} or {None}
    return sides.pop() if len(sides) == 1 else None, settings[0].at if settings else None


def _side(value: Value) -> str | None:
    side = constant(value)
    return side if isinstance(side, str) else None


def pad_made_eos(program: Program, tokenizer: Value, at: Site) -> Site | None:
    """Where its EOS became its pad token, if that is so at a site."""
    families = families_of(program, tokenizer)
    has_own = bool(families) and all(each and each.has_pad for each in families)
    settings = settings_of(program, tokenizer, at, "pad_token", "pad_token_id")
    if not settings or any(specials(each.value) - {"pad"} != {"eos"} for each in settings):
        return None
    made = settings[0]
    is_fallback = "pad" in specials(made.value) or any(
        "pad" in specials(each)
        for guard in made.at.guards
        for each in operands_through(guard.value, (ops.IS, ops.OR, ops.AND, ops.NOT))
    )
    return None if is_fallback and has_own else made.at
