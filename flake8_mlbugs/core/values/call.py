"""A call or operator with its evaluated arguments: an edge of the value graph."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Final

from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import Const, Data, Tuple, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Context, Site, tick

if TYPE_CHECKING:
    from flake8_mlbugs.core.flow.events import Event
    from flake8_mlbugs.core.flow.unseen import Unseen

Signature = Mapping[str, tuple[int | None, tuple[str, ...]]]
"""For each spelling of a parameter: its position, and all its spellings."""

UNKNOWN: Final = object()
"""What `Call.const` gives for an argument that is not a constant."""
NO_KEYWORDS: Final[Mapping[str, Value]] = {}


@cache
def signature(params: str) -> Signature:
    """Parse "input dim|axis * out": `|` joins spellings, and those after `*` are keyword-only."""
    positional, _, keyword_only = params.partition("*")
    places: list[tuple[int | None, str]] = [*enumerate(positional.split())]
    places += [(None, each) for each in keyword_only.split()]
    return {name: (place, tuple(each.split("|"))) for place, each in places for name in each.split("|")}


class Call(Site):
    """A method's receiver is `args[0]`, so `x.softmax(1)` and `softmax(x, 1)` look alike."""

    name = ""
    """The canonical name of the library function, or the bare name of the method or attribute."""
    signature: Signature = signature("")
    is_method = False
    rest: tuple[Value, ...] = ()
    """Positional arguments from the first `*args` of unknown length on, as the items of a Tuple."""
    open_keywords = False
    """An unknown `**kwargs` may hold any keyword."""
    layer: Value | None = None
    """The layer, model or loss object that was called, if one was."""
    result: Value | None = None
    unseen: Unseen | None = None
    """Set if the callee is out of sight."""

    def __init__(
        self,
        node: ast.AST,
        context: Context,
        previous: Event,
        op: Op,
        args: list[Value],
        keywords: Mapping[str, Value] = NO_KEYWORDS,
    ) -> None:
        self.node = node
        self.context = context
        self.previous = previous
        self.born = tick()
        self.op = op
        """A library-neutral operation such as "softmax"; else the library name, or ".method"."""
        self.args = args
        self.keywords = keywords

    def __getitem__(self, parameter: str) -> Value | None:
        """The argument, by position or keyword. None if it was surely left out."""
        place, spellings = self.signature.get(parameter) or (None, (parameter,))
        if place is not None and place < len(self.args):
            return self.args[place]
        for spelling in spellings:
            if spelling in self.keywords:
                return self.keywords[spelling]
        return Data() if self.open_keywords or (self.rest and place is not None) else None

    def const(self, parameter: str, default: object = None) -> object:
        """The argument's constant value, `default` if it was left out, else UNKNOWN."""
        value = self[parameter]
        if value is None:
            return default
        return value.value if isinstance(value, Const) else UNKNOWN

    @property
    def first(self) -> Value:
        """The receiver or first argument, however it was passed; an unknown if there is none."""
        if self.args:
            return self.args[0]
        return self[next(iter(self.signature), "")] or Data()

    @property
    def inputs(self) -> list[Value]:
        if self.rest:
            return [*self.args, Tuple(self.rest), *self.keywords.values()]
        return [*self.args, *self.keywords.values()] if self.keywords else self.args

    @property
    def written_at(self) -> Site:
        """Where the user spelled the operation: for a library layer, where that was constructed."""
        return self.layer.origin if self.layer and self.layer.origin and self.name != "forward" else self

    def node_of(self, parameter: str) -> ast.expr | None:
        """The expression that was written for an argument, where the call's own text shows it."""
        node = self.node
        place, spellings = self.signature.get(parameter) or (None, (parameter,))
        if not isinstance(node, ast.Call) or any(isinstance(each, ast.Starred) for each in node.args):
            return None
        written = list(node.args)
        if self.is_method:
            written.insert(0, node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        if len(written) != len(self.args):
            return None
        if place is not None and place < len(written):
            return written[place]
        return next((each.value for each in node.keywords if each.arg in spellings), None)

    def with_args(self, args: list[Value], keywords: Mapping[str, Value] | None = None) -> Call:
        """A fresh call from the same place, as a wrapper makes to what it wraps."""
        call = Call(
            self.node,
            self.context,
            self.previous,
            ops.UNNAMED,
            args,
            self.keywords if keywords is None else keywords,
        )
        if self.rest or self.open_keywords:
            call.rest, call.open_keywords = self.rest, self.open_keywords
        return call
