"""Whether a score is better high or low: from what computed it, and only then from what it is called."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ORDERINGS, ancestors_through, second_operand
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Const,
    List,
    Tuple,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, keras_models, ops, roles
from flake8_mlbugs.domain.events import Backward, LossComputed, Predicted
from flake8_mlbugs.domain.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_LOSSES = frozenset({"loss", "losses", "error", "errors", "err", "errs"})
"""These outweigh the other words of a name: `dice_loss`, `acc_loss`, `top1_error`."""
_LOW = frozenset(
    {"mse", "rmse", "mae", "mape", "smape", "msle", "rmsle", "nll", "ppl", "perplexity", "bpc", "bpb", "bpd"}
    | {"wer", "cer", "eer", "fid", "lpips", "ece", "brier", "crossentropy", "logloss", "hausdorff", "mpjpe"}
)
_HIGH = frozenset(
    {"acc", "accs", "accuracy", "accuracies", "auc", "auroc", "auprc", "precision", "prec", "recall", "f1"}
    | {
        "fbeta",
        "fscore",
        "fmeasure",
        "r2",
        "iou",
        "miou",
        "jaccard",
        "dice",
        "dsc",
        "kappa",
        "mcc",
        "matthews",
    }
    | {"psnr", "ssim", "bleu", "sacrebleu", "rouge", "cider", "meteor", "ndcg", "mrr", "reward", "rewards"}
    | {"pearson", "pearsonr", "spearman", "spearmanr", "sensitivity", "specificity", "map", "ap"}
)
_TURNING = frozenset(
    {"neg", "negative", "negated", "minus", "inv", "inverse", "drop", "gap", "diff", "delta", "gain", "std"}
    | {"var", "improvement", "decrease", "increase", "reduction", "change", "time", "distance", "dist"}
)
"""Beside one of these, the name of a score says nothing of its direction."""
_COUNTS = frozenset({"n", "num", "size", "count", "bs", "bsz", "len", "total", "samples", "tokens", "weight"})
_WITH_A_DIGIT = re.compile(r"(?<![a-z])(?:f1|r2)(?![0-9])")

SAME_NUMBER = frozenset(
    {
        ops.ITEM,
        ops.DETACH,
        ops.DATA,
        ops.TO,
        ops.CAST,
        ops.NUMPY,
        ops.COPY,
        ops.ROUND,
        ops.TENSOR,
        ops.CARRIED,
    }
)
"""Operations that hand a score on as it is."""
_RISING = SAME_NUMBER | {
    *(
        ops.MEAN,
        ops.SUM,
        ops.MEDIAN,
        ops.SQRT,
        ops.EXP,
        ops.LOG,
        ops.STACK,
        ops.CAT,
        ops.TOLIST,
        ops.ALL_REDUCE,
    ),
    *(ops.RESHAPE, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.ELEMENT, ops.IDENTITY, ops.CLAMP),
    *(Op(f"math.{name}") for name in ("exp", "log", "log10", "sqrt", "fsum")),
    *map(Op, ("torch.log10", "numpy.log10", "numpy.average", "numpy.nanmean", "statistics.mean")),
}
"""The more goes into their first argument, the more comes out."""
_TERMS = JOINS | {ops.ADD, Op("builtins.sum"), Op("builtins.max"), Op("builtins.min")}
_GATHERS = frozenset({"gather", "gather_for_metrics", "reduce", "all_gather", "all_reduce"})
_SIZES = frozenset({ops.LEN, ops.SIZE, ops.SHAPE, ops.COUNTER, Op(".numel")})
_DECISIONS = frozenset({ops.ARGMAX, ops.MAX, ops.TOPK, ops.PREDICT, ops.ROUND, *ORDERINGS})
_TO_A_DECISION = _RISING | {ops.GETITEM, ops.UNPACK, ops.TRANSPOSE, ops.RESHAPE_AS, ops.EXPAND, Op(".t")}


class Direction(NamedTuple):
    """`at` is what computes the score. There is none if only a name tells."""

    is_better_high: bool
    at: Site | None = None

    def turned(self) -> Direction:
        return self._replace(is_better_high=not self.is_better_high)


def _said_by(text: str, words: tuple[str, ...]) -> bool | None:
    found = {*words, *(_WITH_A_DIGIT.findall(text.lower()) if words else ())}
    if not _TURNING.isdisjoint(found):
        return None
    if not _LOSSES.isdisjoint(found) and words[-1] != "accuracy":
        return False
    if "map" in found and words[-1] == "map" and words[0] not in {*hints.EVALUATION, "best"}:
        found.discard("map")  # more often a picture or a table than a mean average precision
    high, low = not _HIGH.isdisjoint(found), not _LOW.isdisjoint(found)
    return high if high != low else None


def spelled_direction(text: str) -> bool | None:
    """Whether what a library calls so, such as `val_accuracy` or `MeanSquaredError`, is better high."""
    return _said_by(text, hints.spelled(text))


def named_direction(name: str) -> bool | None:
    """The same for a name that the user chose, which makes it a guess."""
    return _said_by(name, hints.words(name))


def direction_of(program: Program, score: Value) -> Direction | None:
    """None if it is not known."""
    return program.shared(_Directions).of(score, 0)


class _Directions:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Value, Direction | None] = {}

    @cached_property
    def _losses(self) -> dict[Value, Site]:
        found: dict[Value, Site] = {each.loss: each.at for each in self._program.events(Backward)}
        # Distributions are noted as losses too, and their log-probability is better high.
        computed = (each for each in self._program.events(LossComputed) if each.target)
        return found | {each.result: each.at for each in computed}

    @cached_property
    def _scorings(self) -> dict[Value, Predicted]:
        return {each.result: each for each in self._program.events(Predicted) if each.target}

    def of(self, value: Value, depth: int) -> Direction | None:
        if value not in self._known and depth < limits.DEPTH:
            self._known[value] = None  # a list may hold itself
            found = self._computed(value, depth + 1)
            # A distance between two scores is often named after them.
            is_distance = value.op == ops.ABS and value.origin and value.origin.first.op == ops.SUB
            if not is_distance and (found is None or found.at is None):
                named = _by_name(value)
                if found is None or (named is not None and named != found.is_better_high):
                    found = None if found or named is None else Direction(named)
            self._known[value] = found
        return self._known.get(value)

    def _computed(self, value: Value, depth: int) -> Direction | None:
        call = value.origin
        if isinstance(value, (Tuple, List)):
            return self._agreed(contents_of(value), depth)
        if call is None:
            return None
        if (high := self._measured(value, call, depth)) is not None:
            return Direction(high, call)
        if found := self._through(call, depth):
            if found.at or value not in self._losses:
                return found
        return Direction(False, self._losses[value]) if value in self._losses else None

    def _measured(self, value: Value, call: Call, depth: int) -> bool | None:
        """The direction of what a loss, a metric or a comparison with the truth gives."""
        op, source = call.op, call.first
        if self._losses.get(value) is call or op in (ops.UNKNOWN_LOSS, ops.KERAS_LOSS):
            return False
        if value in self._scorings:
            return True if call.name == "score" else None
        if op in (ops.GETITEM, ops.UNPACK) and source in self._scorings:
            # Keras lists the loss first.
            return False if constant(second_operand(call)) == 0 else None
        if op in (ops.EQ, ops.NE):
            is_count = not any(map(_is_plain, call.args)) and any(map(_is_a_decision, call.args))
            return op == ops.EQ if is_count else None
        if op in (ops.SQUARE, ops.ABS) or (op == ops.POW and constant(second_operand(call)) == 2):
            sides = source.origin.args if source.origin and source.op == ops.SUB else []
            is_error = sides and not any(_is_plain(each) or self.of(each, depth) for each in sides)
            return False if is_error else None
        if call.is_method:
            is_metric = roles.TORCH_METRIC in source.types or keras_models.METRIC in source.types
            if is_metric:
                return spelled_direction(source.types[0].rpartition(".")[2])
            loaded = source.origin if source.op in (Op("evaluate.load"), Op("datasets.load_metric")) else None
            name = constant(loaded.first) if loaded and call.name == "compute" else None
            return spelled_direction(name) if isinstance(name, str) else None
        if call.name == "sklearn.model_selection.cross_val_score":
            return True  # scikit-learn negates its errors
        return spelled_direction(call.name.rpartition(".")[2]) if "." in call.name else None

    def _through(self, call: Call, depth: int) -> Direction | None:
        op, first, second = call.op, call.first, second_operand(call)
        if op in _RISING:
            return self.of(first, depth)
        if op in _TERMS:
            return self._agreed(call.args, depth)
        if call.is_method and call.name in _GATHERS:
            return self.of(second, depth)
        if op == ops.GETITEM:
            is_one_of_many = not isinstance(constant(second), str) or first.op == Op(".compute")
            return self.of(first, depth) if is_one_of_many and first.origin else None
        if op == ops.UNPACK:
            return self.of(first, depth) if first.op == ops.METRIC else None
        if op == ops.NEG:
            return _turned(self.of(first, depth))
        if op == ops.POW:
            return self.of(second if _is_plain(first) else first, depth) if _is_positive(call.args) else None
        if op not in (ops.SUB, ops.MUL, ops.DIV):
            return None
        left, right = self.of(first, depth), self.of(second, depth)
        if op == ops.MUL:
            found, factor = (left, second) if left else (right, first)
            return _signed(found, factor) if _is_a_count(factor) and not (left and right) else None
        if left and right:
            return left if op == ops.SUB and left.is_better_high != right.is_better_high else None
        if right:
            return _signed(right.turned(), first if op == ops.DIV else None) if _is_a_count(first) else None
        if op == ops.DIV:
            return _signed(left, second)
        return left if _is_plain(second) else None

    def _agreed(self, parts: Iterable[Value], depth: int) -> Direction | None:
        """That of all the terms of a sum, or all the values of a choice. A starting value has none."""
        found = [self.of(each, depth) for each in parts if not _is_plain(each)]
        known = [each for each in found if each]
        if not known or len(known) < len(found) or len({each.is_better_high for each in known}) > 1:
            return None
        return min(known, key=lambda each: each.at is None)


def _turned(direction: Direction | None) -> Direction | None:
    return direction and direction.turned()


def _signed(direction: Direction | None, factor: Value | None) -> Direction | None:
    number = constant(factor)
    return _turned(direction) if isinstance(number, (int, float)) and number < 0 else direction


def _is_positive(values: Iterable[Value]) -> bool:
    return any(isinstance(number := constant(each), (int, float)) and number > 0 for each in values)


def _is_plain(value: Value) -> bool:
    """A constant, a starting value or a setting."""
    if isinstance(value, Const) or value.op in (ops.UNSTABLE, ops.NEW):
        return True
    if value.origin and value.op == ops.TENSOR:
        return isinstance(value.origin.first, Const)
    is_given = isinstance(value, (Attribute, Argument))
    return is_given and hints.named(value, ("delta", "eps", "epsilon", "tol", "tolerance", "margin"))


def _is_a_count(value: Value) -> bool:
    """A constant, or something that is surely no sign and no score."""
    if isinstance(value, Const) or hints.named(value, _COUNTS):
        return True
    return any(each.op in _SIZES for each in ancestors_through(value, _TERMS | SAME_NUMBER | {ops.GETITEM}))


def _is_a_decision(value: Value) -> bool:
    return any(each.op in _DECISIONS for each in ancestors_through(value, _TO_A_DECISION))


def _by_name(value: Value) -> bool | None:
    """By the function that returned it, else by the first name that it was given."""
    made, names = value.origin, []
    for running in made.invocations if made else ():
        if running.result is value:
            function = running.function
            is_class = function.owner and function.name in ("forward", "__call__", "call")
            names.append(function.owner.node.name if is_class and function.owner else function.name)
    if made and made.layer:
        names += made.layer.names
    said = map(named_direction, (*names, *value.names))
    return next((each for each in said if each is not None), None)
