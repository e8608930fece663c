"""Loops over batches: what they add up, and whether a number is a batch's mean, its sum or its size."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Data,
    Entity,
    Tuple,
    Value,
    constant,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import keras_models, ops, roles
from flake8_mlbugs.domain.events import Appended, Augmented, Forward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.loaders import gives_single_samples
from flake8_mlbugs.queries.paths import bound_of, is_loader, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.syntax.statements import enclosing

SAME_NUMBER = frozenset(
    {ops.ITEM, ops.DETACH, ops.TO, ops.NUMPY, ops.DATA, ops.CAST, ops.COPY, ops.CARRIED, ops.TENSOR}
    | {ops.ROUND, ops.SQUEEZE, ops.STACK, ops.TOLIST}
)
MEANS = (ops.MEAN, Op("statistics.mean"), Op("statistics.fmean"), Op("numpy.average"), Op("numpy.nanmean"))
_SUMS = (ops.SUM, Op("builtins.sum"), Op("math.fsum"))
_REDUCED_LOSSES = frozenset(
    {ops.CROSS_ENTROPY, ops.NLL_LOSS, ops.BINARY_CROSS_ENTROPY, ops.BINARY_CROSS_ENTROPY_WITH_LOGITS}
    | {ops.MSE_LOSS, ops.L1_LOSS, ops.SMOOTH_L1_LOSS, ops.HUBER_LOSS, ops.KL_DIV, ops.CTC_LOSS}
    | {ops.MULTILABEL_SOFT_MARGIN_LOSS, ops.POISSON_NLL_LOSS}
)
_TABLES_OF_COUNTS = ("confusion_matrix", "classification_report", "_curve")
_ROUNDINGS = frozenset({ops.ITEM, ops.CEIL, ops.FLOOR, Op("math.ceil"), Op("math.floor")})
_SHOWS = (
    ops.FORMAT,
    ops.LT,
    ops.LE,
    ops.GT,
    ops.GE,
    Op("builtins.print"),
    Op("wandb.log"),
    Op(".add_scalar"),
)
PERCENT = 100


class Extent(Enum):
    """What one batch contributes to a total."""

    MEAN = "the mean over the batch"
    WEIGHTED = "the mean, times the size of the batch"
    HITS = "the number of right answers"
    SUM = "any other sum over the batch"
    SIZE = "the number of samples"
    ONE = "1"


class Total(NamedTuple):
    """`term`, added up or listed over the rounds of `loop`."""

    loop: Loop
    term: Value
    at: Site


def plain(value: Value) -> Value:
    """The number itself, less conversions, `.data` and the old `.data[0]`."""
    while made := (value := unwrapped(value, SAME_NUMBER)).origin:
        is_first = made.op == ops.GETITEM and constant(made.args[1]) == 0
        if not _is_data(made.first if is_first else value):
            break
        value = made.first
    return value


def _is_data(value: Value) -> bool:
    return value.op == ops.DATA or (
        isinstance(value, Attribute) and value.name == "data" and value.owner.op == ops.ADD
    )


def without_percent(value: Value) -> Value:
    """The number, less conversions and a factor of 100 or 1."""
    while (made := (value := plain(value)).origin) and made.op == ops.MUL and len(made.args) == 2:
        others = [each for each in made.args if constant(each) not in (1, PERCENT)]
        if len(others) != 1:
            break
        value = others[0]
    return value


def is_over_batches(loop: Loop) -> bool:
    """Over a loader, a batched `tf.data` pipeline, or the offsets or numbers of batches."""
    source = iterated(loop)
    if source is None:
        return False
    if keras_models.DATASET in source.types:
        stages = ancestors(source, lambda each: each.origin.args[:1] if each.origin else ())
        return any(each.origin and each.origin.name.endswith(("batch", "_from_directory")) for each in stages)
    if "builtins.range" in source.types:
        return rows_walked(loop) is not None
    return sequence_of(source) is None and any(map(is_loader, (source, *source.options())))


def rows_walked(loop: Loop) -> Value | None:
    """The `n` of `range(0, n, size)` or `range(n // size)`."""
    source = iterated(loop)
    made = source.origin if source and "builtins.range" in source.types else None
    if made and len(made.args) == 3:
        return made.args[1] if constant(made.args[2]) not in (1, -1) and is_length(made.args[1]) else None
    bound = bound_of(loop)
    share = unwrapped(bound, _ROUNDINGS).origin if bound else None
    return share.first if share and share.op in (ops.FLOORDIV, ops.DIV) and is_length(share.first) else None


def batch_size_of(loop: Loop) -> object:
    """A number, UNKNOWN for a setting of a loader in sight, or None."""
    source = iterated(loop)
    built = source.arguments if source and roles.LOADER in source.types else None
    if built:
        return UNKNOWN if built["batch_sampler"] else built.const("batch_size", 1) or 1
    made = source.origin if source and "builtins.range" in source.types else None
    return constant(made.args[2], UNKNOWN) if made and len(made.args) == 3 else None


def has_single_samples(program: Program, loop: Loop) -> bool:
    """With batches of one, a mean is a sum and there are as many batches as samples."""
    source = iterated(loop)
    for each in source.options() if source else ():
        built = each.arguments if roles.LOADER in each.types else None
        if built and not built["batch_sampler"] and gives_single_samples(built):
            return True
    # Code that squeezes the batch axis away, or asserts its size, counts on batches of one.
    items = set(nested_in(loop.item)) if loop.item else set()
    squeezed = [each.first for each in program.calls_in(loop, ops.SQUEEZE) if each.const("dim") == 0]
    sizes = [each.first for each in program.calls_in(loop, ops.EQ) if constant(each.args[-1]) == 1]
    measured = [
        each.origin.first for each in sizes if each.origin and is_length(each) and _is_asserted(each.origin)
    ]
    return any(_is_field(each, items) for each in (*squeezed, *measured))


def _is_asserted(at: Site) -> bool:
    return any(isinstance(each, ast.Assert) for each in enclosing(at.module, at.node))


def _is_field(value: Value, items: set[Value]) -> bool:
    """One of the things that a loop gives, or a field of one, as it came."""
    value = unwrapped(value, SAME_NUMBER | {ops.UNPACK})
    made = value.origin
    is_named = made is not None and made.op == ops.GETITEM and isinstance(constant(made.args[1]), str)
    return value in items or bool(made and is_named and made.first in items)


def _is_one_sample(value: Value, loop: Loop) -> bool:
    """`outputs[0]`, as opposed to `batch[0]`, which is a field."""
    made = unwrapped(value, SAME_NUMBER).origin
    if made is None or made.op != ops.GETITEM or not isinstance(constant(made.args[1]), int):
        return False
    return loop.item is None or made.first not in set(nested_in(loop.item))


def is_length(value: Value) -> bool:
    """`len(x)`, `x.shape[0]` or `x.size(0)`."""
    made = value.origin
    if made is None or made.op != ops.SIZE or len(made.args) != 1:
        return value.op == ops.LEN
    axis, owner = getattr(value, "axis", None), made.first
    if owner.shape and owner.shape.axes and not owner.shape.open and not owner.shape.guessed:
        return owner.shape.axes[0] is axis
    owner = unwrapped(owner, SAME_NUMBER)
    return isinstance(owner, Entity) and getattr(owner.vars.get("<axis 0>"), "axis", None) is axis


def is_from_batch(value: Value, loop: Loop) -> bool:
    """Whether it is made from what the loop gives in this round."""
    items = set(nested_in(loop.item)) if loop.item else set()

    def sources(each: Value) -> Iterable[Value]:
        return () if isinstance(each, Data) and each.born < loop.born else inputs_of(each)

    return any(each in items for each in ancestors(value, sources))


class Totals:
    """The running totals of a file. Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._augmented = {each.at for each in program.events(Augmented)}
        self._starts: dict[Loop, set[Value]] = {}
        self._extents: dict[tuple[Value, Loop], Extent | None] = {}

    def added_at(self, add: Call) -> Total | None:
        """`total += term`, where the total lives on from round to round of the innermost loop."""
        if add.op != ops.ADD or not add.loops or len(add.args) != 2:
            return None
        loop = add.loops[0]
        if loop not in self._starts:
            self._starts[loop] = {each for old, _ in loop.replaced for each in (old, *old.options())}
        for start, term in (add.args, add.args[::-1]):
            is_older = isinstance(start, Data) and start.born < loop.born
            is_kept = start in self._starts[loop] or (
                is_older and add in self._augmented and start is add.first
            )
            if is_kept and (isinstance(term, Const) or term.born > loop.born or term.op == ops.SIZE):
                return Total(loop, term, add)
        return None

    def of(self, value: Value) -> Total | None:
        """What a number is the sum of: a running total, or the `sum` of a list that a loop filled."""
        made = (value := plain(value)).origin
        if made is None:
            return None
        if made.op == ops.EITHER:
            options = [each for each in made.args if not isinstance(each, Const) and each.op != ops.UNSTABLE]
            found = [self.of(each) for each in options if each.born < value.born]
            totals = [each for each in found if each]
            return totals[0] if len(found) == 1 and totals else None
        if made.op in _SUMS:
            return listed(made)
        return self.added_at(made)

    def extent(self, term: Value, loop: Loop) -> Extent | None:
        """What a number says of one batch."""
        key = plain(term), loop
        if key not in self._extents:
            self._extents[key] = None
            self._extents[key] = self._extent(*key)
        return self._extents[key]

    def _extent(self, term: Value, loop: Loop) -> Extent | None:
        made = term.origin
        if constant(term) == 1:
            return Extent.ONE
        if isinstance(term, Attribute) and term.name == "batch_size":
            return Extent.SIZE
        if self._is_models_own_loss(term, loop):
            return Extent.MEAN
        if made is None:
            return None
        if is_length(term) or made.op in (Op(".numel"), Op(".nelement")):
            counts_batches = any(roles.LOADER in each.types for each in made.first.options())
            is_whole = not counts_batches and not _is_one_sample(made.first, loop)
            return Extent.SIZE if is_whole and is_from_batch(term, loop) else None
        if made.op in _REDUCED_LOSSES or made.op == ops.KERAS_LOSS:
            return _reduction(made)
        if made.op == ops.METRIC:
            is_mean = made.const("normalize", True) is True and not made.name.endswith(_TABLES_OF_COUNTS)
            return Extent.MEAN if is_mean else None
        if made.op in MEANS or made.op in _SUMS:
            return self._reduced(made, loop)
        if made.op in (ops.MUL, ops.DIV) and len(made.args) == 2:
            return self._scaled(made, loop)
        if made.op == ops.EITHER:
            kinds = {self.extent(each, loop) for each in made.args if constant(each) != 0}
            return kinds.pop() if len(kinds) == 1 else None
        if made.op == ops.ADD and constant(made.first) == 0:
            return self.extent(made.args[1], loop)
        return self._of_terms(term, loop) if made.op == ops.ADD else None

    def _of_terms(self, whole: Value, loop: Loop) -> Extent | None:
        """A loss of several weighted terms is a mean if one of them is, and none is a sum."""

        def parts(value: Value) -> list[Value]:
            made = plain(value).origin
            if made is None or not made.inside(loop) or made.op not in (ops.ADD, ops.MUL, ops.NEG):
                return []
            is_weighted = made.op == ops.MUL and any(self._may_be_size(each, loop) for each in made.args)
            return [] if is_weighted else made.args

        terms = [each for each in ancestors(whole, parts) if isinstance(each, Data) and not parts(each)]
        kinds = {self.extent(each, loop) for each in terms} - {None}
        has_sums = any(plain(each).op in (ops.SUM, ops.MUL) for each in terms)
        return Extent.MEAN if kinds == {Extent.MEAN} and not has_sums else None

    def _may_be_size(self, factor: Value, loop: Loop) -> bool:
        source = iterated(loop)
        size = source.arguments["batch_size"] if source and source.arguments else None
        return is_length(factor) or (size is not None and spelling(size) == spelling(factor))

    def _is_models_own_loss(self, term: Value, loop: Loop) -> bool:
        """The `loss` of a Hugging Face model's output is a mean."""
        if term.op != ops.FORWARD:
            return False
        results = (each.result for each in self._program.events(Forward, loop))
        return any(isinstance(each, Entity) and each.vars.get("loss") is term for each in results)

    def _reduced(self, made: Call, loop: Loop) -> Extent | None:
        if len(made.inputs) != 1 or listed(made) or not made.inside(loop):
            return None
        # Reducing one number, as the losses of several devices are, changes nothing.
        if kind := self.extent(made.first, loop):
            return kind
        inner = unwrapped(made.first, SAME_NUMBER | {ops.ELEMENT, ops.RESHAPE, ops.FLATTEN})
        if made.op in MEANS:
            if inner.origin and inner.op == ops.SUM and inner.origin.const("dim", 0) in (0, None):
                return None  # the samples are already added up
            return Extent.MEAN if inner.op != ops.UNKNOWN_LOSS and is_from_batch(inner, loop) else None
        return Extent.HITS if inner.op == ops.EQ else None

    def _scaled(self, made: Call, loop: Loop) -> Extent | None:
        left, right = made.args
        if made.op == ops.MUL and (isinstance(left, Const) or self.extent(left, loop) is Extent.SIZE):
            left, right = right, left
        kind, factor = self.extent(left, loop), constant(right)
        if self.extent(right, loop) is Extent.SIZE:
            if made.op == ops.MUL:
                return Extent.WEIGHTED if kind is Extent.MEAN else None
            return Extent.MEAN if kind in (Extent.HITS, Extent.SUM) else None
        if (
            isinstance(factor, int)
            and (divided := plain(left).origin)
            and (made.op, divided.op) == (ops.MUL, ops.DIV)
        ):
            # A loss that was divided for accumulation, and is multiplied back for the log.
            if constant(divided.args[-1]) == factor:
                return self.extent(divided.first, loop)
        # A whole number may be the size of the batches.
        is_weight = isinstance(factor, (int, float)) and made.op == ops.MUL and 0 < factor <= 1
        is_percent = (
            factor == PERCENT
            and made.op == ops.MUL
            and batch_size_of(loop) != PERCENT
            and plain(left).op not in _REDUCED_LOSSES
        )
        return kind if kind in (Extent.MEAN, Extent.HITS) and (is_weight or is_percent) else None


def _reduction(loss: Call) -> Extent | None:
    if loss.op == ops.KERAS_LOSS:
        built = loss.layer.arguments if loss.layer else None
        return Extent.MEAN if built and built["reduction"] is None else None
    if loss.const("reduce") is not None or loss.const("size_average") not in (None, True, False):
        return None
    how = "sum" if loss.const("size_average") is False else loss.const("reduction", "mean")
    return {"mean": Extent.MEAN, "batchmean": Extent.MEAN, "sum": Extent.SUM}.get(str(how))


def listed(reduction: Call) -> Total | None:
    """The term of `sum(terms)` or `mean(terms)`, where a finished loop listed one for each round."""
    terms = reduction.args
    if reduction.op != Op("builtins.sum"):
        sequence = sequence_of(unwrapped(reduction.first, SAME_NUMBER | {ops.CAT}))
        terms = list(sequence.flattened()) if sequence and not sequence.exact else []
    made = terms[0].origin if len(terms) == 1 else None
    loops = [each for each in made.loops if not reduction.inside(each)] if made else []
    if made is None or not loops or made.op == ops.ELEMENT:
        return None
    return Total(loops[0], terms[0], made)


def uses_after(program: Program, loop: Loop) -> Iterator[tuple[Site, Value]]:
    """What is shown, logged, compared, stored or returned once a loop has ended, with the place."""
    for call in program.calls(*_SHOWS):
        if call.born > loop.ended and call.entry is loop.root:
            yield from ((call, held) for each in call.inputs for held in nested_in(each))
    for added in program.events(Appended):
        if added.at.born > loop.ended and added.at.entry is loop.root:
            yield from ((added.at, held) for held in nested_in(added.value))
    for running in loop.at.invocations[:1]:
        yield from ((loop.at, held) for held in nested_in(running.result or Tuple(())))
