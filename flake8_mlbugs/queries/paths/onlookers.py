"""Unseen code that can reach a model, and plainly only looks at what it has."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Const, Data, Dict, List, Tuple, Value, with_owners
from flake8_mlbugs.domain import hints

_VIEWS = frozenset({"items", "values", "keys"})
_READERS = _VIEWS.union(
    ("_asdict", "state_dict", "get_last_lr", "get_lr", "named_buffers", "buffers", "startswith", "endswith"),
    ("ndimension", "nelement", "element_size", "is_floating_point", "is_contiguous", "get_device"),
)
"""Methods of containers, texts, tensors and PyTorch's objects, which mean the same on any receiver."""
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOGS = frozenset({"logger", "writer", "meter", "meters", "pbar", "bar", "progress", "timer"})
_RECORDING = frozenset({"log", "save", "dump", "write", "print", "info", "debug", "warning", "plot"})
_ASKING = frozenset(
    {"get", "is", "has", "should", "num", "set", "detach", "clamp", "sample", "unshard", "reshard"}
)
_ACTING = frozenset(
    {"step", "train", "update", "optimize", "zero", "clear", "reset", "backward", "and", "every"}
    | {"grad", "grads", "gradient", "gradients", "none", "loss", "losses", "lr", "rate"}
)


def only_reads(unseen: Unseen) -> bool:
    """Whether it reads a container or a tensor, or goes through a collection for a comprehension."""
    call = unseen.at
    if unseen.reason is Reason.ITERATOR:
        made = unseen.callee.origin
        return isinstance(call.node, _COMPREHENSIONS) or bool(made and made.is_method and made.name in _VIEWS)
    if unseen.reason is not Reason.CALL or not call.is_method:
        return False
    return call.name in _READERS or (call.name == "get" and len(call.args) > 1 and _is_text(call.args[1]))


def _is_text(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, str)


def keeps_a_log(unseen: Unseen, subject: Value) -> bool:
    """By its name, a method of a logger or a meter, which is given plain data and not the subject."""
    call = unseen.at
    if unseen.reason is not Reason.CALL or not call.is_method or not hints.named(call.first, _LOGS):
        return False
    given = list(nested_in(Tuple(tuple(call.inputs[1:]))))
    is_plain = all(isinstance(each, (Const, Data, Tuple, List, Dict)) for each in given)
    return is_plain and with_owners(subject).isdisjoint(given)


def only_records(unseen: Unseen) -> bool:
    """By its name, it saves or logs, or is a getter or setter. That may switch a mode, but is no update."""
    words = hints.words(unseen.at.name.rpartition(".")[2]) if unseen.reason is Reason.CALL else ()
    verbs = _RECORDING | _ASKING if unseen.at.is_method else _RECORDING
    return bool(words) and words[0] in verbs and _ACTING.isdisjoint(words)


def leaves_gradients_alone(unseen: Unseen, subject: Value) -> bool:
    return only_reads(unseen) or only_records(unseen) or keeps_a_log(unseen, subject)
