"""Whether a module or tensor is kept in half precision, read off the casts that lead to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors_through
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Choice, External, Object, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import PRETRAINED, AttributeSet, Prepared, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.autograd.gradients import is_in_place
from flake8_mlbugs.queries.paths import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import dotted, imported_as
from flake8_mlbugs.queries.training.averages import weights_behind
from flake8_mlbugs.queries.training.networks import covers, overlap
from flake8_mlbugs.queries.values.settings import parameter_default

_NAMES = {"bfloat16": "bfloat16", "float16": "float16", "half": "float16"}
_PRECISIONS = {"bf16-true": "bfloat16", "16-true": "float16"}
_KEEPING = frozenset(
    {ops.DATA, ops.DETACH, ops.COPY, ops.GETITEM, ops.RESHAPE, ops.UNSQUEEZE, ops.SQUEEZE, ops.NEW_LIKE}
    | {ops.TRANSPOSE, ops.PERMUTE, ops.EXPAND, ops.NEW_PARAMETER, ops.TO}
)
_PICKS = frozenset({ops.PARAMETER, ops.ELEMENT, ops.UNPACK, Op(".items"), Op(".values")})


class Half(NamedTuple):
    """`name` is "bfloat16" or "float16", and `at` is where it was asked for."""

    name: str
    at: Site

    @property
    def whole_numbers(self) -> int:
        """Up to this, every whole number has a value of its own."""
        return 256 if self.name == "bfloat16" else 2048


class Widths:
    """Each answer is a Half if that is the width on some branch. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._moves = [each for each in program.calls(ops.MOVE_MODULE) if _sets_the_width(each)]

    def of_dtype(self, dtype: Value | None, at: Site) -> Half | None:
        for guards, each in _alternatives(dtype):
            if not compatible(guards, at.guards):
                continue
            name = _spelling(each, at)
            if isinstance(name, str) and name in _NAMES:
                return Half(_NAMES[name], at.under((*at.guards, *guards)))
            if isinstance(each, Attribute) and each.name == "dtype" and each.owner.born < at.born:
                if half := self.of_tensor(each.owner, at):
                    return half
        return None

    def of_tensor(self, value: Value, at: Site) -> Half | None:
        """Also of a module, whose `dtype` is that of its weights."""
        while (
            not (holder := self._holder_of(value))
            and (made := value.origin)
            and roles.MODULE not in value.types
        ):
            if _sets_the_width(made) and made.op in (ops.TO, ops.CAST, ops.NEW_LIKE):
                return self.after(made)
            if "dtype" in made.keywords:
                return self.of_dtype(made.keywords["dtype"], made)
            if made.layer and made.op in (ops.LINEAR, ops.EMBEDDING, ops.CONV):
                return self.of_module(made.layer, at)
            if made.op in (ops.PARAMETERS, ops.STATE_DICT) or (
                isinstance(value, Attribute) and value.name == "weight"
            ):
                return self.of_module(made.first, made)
            if not made.args or not (
                made.op in _KEEPING | _PICKS or made.name == "data" or is_in_place(made)
            ):
                return None
            value = made.args[0]
        return self.of_module(holder or value, at) if holder or roles.MODULE in value.types else None

    def _holder_of(self, value: Value) -> Value | None:
        """The module that casts a buffer along with its weights."""
        buffers = self._program.calls(Op(".register_buffer"))
        return next((each.first for each in buffers if each["tensor"] is value), None)

    def after(self, cast: Call) -> Half | None:
        """The width that `half()`, `to(dtype)` or `type_as(other)` gives."""
        if cast.name in _NAMES:
            return Half(_NAMES[cast.name], cast)
        if cast.name == "type_as":
            return self.of_tensor(cast.inputs[-1], cast)
        return next(filter(None, (self.of_dtype(each, cast) for each in _dtypes(cast))), None)

    def of_module(self, module: Value, at: Site) -> Half | None:
        """The width of all its weights at a site."""
        half = self._last_cast(module, at)
        if half is None:
            return None

        def widens(_: Program, event: Call | AttributeSet, model: Value) -> bool:
            site = event.at if isinstance(event, AttributeSet) else event
            if not half.at.born < site.born < at.born or not compatible(site.guards, half.at.guards):
                return False
            if isinstance(event, Call):
                return _sets_the_width(event) and overlap(event.first, model) and not self.after(event)
            recast = any(each.op in (ops.TO, ops.CAST) for each in ancestors_through(event.value, _KEEPING))
            return (
                event.name == "data"
                and recast
                and any(overlap(each, model) for each in weights_behind(event.owner))
            )

        def may_widen(_: Program, unseen: Unseen, model: Value) -> bool:
            call = unseen.at
            is_given = any(map(unseen.holdings.leading_to(model).__contains__, call.inputs[call.is_method :]))
            return (
                half.at.born < call.born < at.born and not call.loops and unseen.reaches(model) and is_given
            )

        widening = Effect((ops.MOVE_MODULE, AttributeSet), widens, may_widen)
        return half if self._program.never(widening, of=module, between=inside(at.entry, at)) else None

    def _last_cast(self, module: Value, at: Site) -> Half | None:
        for cast in reversed(self._moves):
            if cast.born < at.born and covers(cast.first, module) and compatible(cast.guards, at.guards):
                if any(each.born < cast.born for each in module.options()) and (half := self.after(cast)):
                    return half
        for each in self._program.events(Prepared):
            precision = each.settings.const("precision") if each.settings else None
            if isinstance(precision, str) and precision in _PRECISIONS and covers(each.value, module):
                return Half(_PRECISIONS[precision], each.at)
        return next(filter(None, (self._as_made(each, at) for each in module.options())), None)

    def _as_made(self, module: Value, at: Site) -> Half | None:
        made = module.origin
        if made is None or not compatible(made.guards, at.guards):
            return None
        if made.op in (ops.CAST, ops.TO) and _sets_the_width(made):
            return self.after(made)
        if made.op in (ops.COPY, ops.TO):
            return self.of_module(made.first, made)
        if not isinstance(module, Object) or any(
            "quantiz" in each or "bit" in each for each in made.keywords
        ):
            return None
        given = None if module.cls else made.keywords.get("torch_dtype") or made.keywords.get("dtype")
        if given or PRETRAINED in module.types:
            return self.of_dtype(given, made)
        defaults = (
            each for each in self._program.calls(Op("torch.set_default_dtype")) if each.born < made.born
        )
        last = max(defaults, key=lambda each: each.born, default=None)
        return self.of_dtype(last.first, last) if last else None


def _spelling(dtype: Value, at: Site) -> object:
    """A parameter that nothing in sight passes is taken at its default."""
    if isinstance(dtype, Argument):
        written = dotted(parameter_default(dtype, at))
        return written and imported_as(at, written).removeprefix("torch.")
    return dtype.name.removeprefix("torch.") if isinstance(dtype, External) else constant(dtype)


def _alternatives(value: Value | None) -> Iterator[tuple[tuple[Guard, ...], Value]]:
    if value is not None:
        yield from value.alternatives if isinstance(value, Choice) else [((), value)]


def _dtypes(cast: Call) -> list[Value]:
    given = [*cast.args[1:], *filter(None, [cast.keywords.get("dtype")])]
    return [each for each in given if each is cast.keywords.get("dtype") or _is_dtype(each)]


def _is_dtype(value: Value) -> bool:
    return any(
        (
            (isinstance(each, External) and "float" in each.name)
            or getattr(each, "name", "").endswith(("half", "dtype"))
        )
        for each in value.options()
    )


def _sets_the_width(call: Call) -> bool:
    return call.name in ("half", "bfloat16", "float", "double", "type_as", "type") or bool(_dtypes(call))
