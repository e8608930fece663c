"""What is known of a picture, and the steps that made it so."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.values.call import UNKNOWN, Call, signature
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Const, Data, Value, constant, exact_items
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.source.syntax import quote

_SAME_NUMBERS = frozenset(
    {ops.TENSOR, ops.CAST, ops.TO, ops.RESHAPE, ops.UNSQUEEZE, ops.GETITEM, ops.EXPAND, ops.COPY}
)


class Element(Enum):
    BYTE = auto()
    """`uint8`."""
    WHOLE = auto()
    """A wider integer."""
    FLOAT = auto()


class Order(Enum):
    BGR = auto()
    RGB = auto()
    AS_STORED = auto()
    """RGB if the file has colours."""
    GREY = auto()


class Form(Enum):
    ARRAY = auto()
    """A tensor too."""
    PILLOW = auto()
    PALETTE = auto()
    """A Pillow image of mode P or 1, which is never interpolated."""
    MASK = auto()
    """torchvision's `Mask`, which its transforms neither interpolate nor recolour."""


class Picture(NamedTuple):
    """One history of a value. None is unknown, or for a step, that there is none since `source`."""

    source: Value
    """Where the history starts: what was read, or a value that no known step made."""
    read: Call | None = None
    form: Form | None = None
    element: Element | None = None
    order: Order | None = None
    scalings: tuple[Step, ...] = ()
    """The steps that each took it for values up to 255, and brought those to about 1."""
    classes: Call | None = None
    """What shows that its values are class indices."""
    is_binary: bool = False
    """It holds two values, so no third lies between them."""
    blended: Step | None = None
    """The step that made new values between those of neighbours, or changed the colours."""
    guards: tuple[Guard, ...] = ()


Effect = Callable[[Picture, "Step"], Picture]


class Row(NamedTuple):
    """What a function or a transform does to a picture."""

    params: str
    """Of a function, the picture first; of a transform or a layer, its constructor's."""
    effects: tuple[Effect, ...]
    moves: bool = False
    """Pixels end up in other places."""
    draws: bool = False
    """It draws random numbers of its own."""


class Step(NamedTuple):
    """One use of a row. `options` is `at` for a function, and the constructor's call for a transform."""

    at: Call
    options: Call
    row: Row
    keyword: str = ""
    """The option that asks for it, where one call makes several steps."""

    def option(self, name: str) -> Value | None:
        """As `Call.__getitem__`, by the row's parameters."""
        place, spellings = signature(self.row.params).get(name) or (None, (name,))
        given = self.options
        if place is not None and place < len(given.args):
            return given.args[place]
        named = next((given.keywords[each] for each in spellings if each in given.keywords), None)
        return named or (Data() if given.open_keywords or given.rest else None)

    def const(self, name: str, default: object = None) -> object:
        value = self.option(name)
        return default if value is None else constant(value, UNKNOWN)

    @property
    def given(self) -> Value:
        """The picture that it works on."""
        if self.at.args:
            return self.at.args[0]
        return self.option(next(iter(signature(self.row.params)), "")) or Data()

    @property
    def written_at(self) -> Site:
        return self.options

    @property
    def label(self) -> str:
        """As messages give it."""
        node = self.options.node
        text = quote(getattr(node, "func", node), "")
        name = self.keyword or text or self.options.name.rpartition(".")[2]
        return f"`{name}`" if name else "this step"


def number(value: Value | None) -> float | None:
    """A constant, also as `np.float32(255)` or in an array of its own."""
    found = numbers(value)
    return found[0] if found and len(set(found)) == 1 else None


def numbers(value: Value | None) -> tuple[float, ...] | None:
    """The entries of a constant sequence or array."""
    if value is None:
        return None
    value = unwrapped(value, _SAME_NUMBERS)
    if value.origin and value.origin.name in ("numpy.float32", "numpy.float64"):
        value = value.origin.first
    items = (value,) if isinstance(value, Const) else exact_items(value) or ()
    found = tuple(each for each in map(constant, items) if isinstance(each, int | float))
    return found if found and len(found) == len(items) else None
