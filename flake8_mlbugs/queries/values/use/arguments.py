"""Positional arguments that land on another parameter than the one that they were written for."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import External, Value, constant, exact_items, sequence_of
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.syntax import imports

Test = Callable[[Value, Call], bool]


def _is_flag(value: Value, call: Call) -> bool:
    return isinstance(constant(value), bool)


def _is_true(value: Value, call: Call) -> bool:
    return constant(value) is True


def _is_mode(value: Value, call: Call) -> bool:
    return value.op == ops.TRAINING or _is_flag(value, call)


def _is_fraction(value: Value, call: Call) -> bool:
    return isinstance(number := constant(value), float) and 0 < number < 1


def _is_large_fraction(value: Value, call: Call) -> bool:
    return isinstance(number := constant(value), float) and 0.1 <= number < 1


def _is_reduction(value: Value, call: Call) -> bool:
    return constant(value) in ("sum", "none", "batchmean")


def _is_layer(value: Value, call: Call) -> bool:
    return roles.MODULE in value.types


def _is_last_axis(value: Value, call: Call) -> bool:
    return constant(value) == -1


def _is_list(value: Value, call: Call) -> bool:
    return sequence_of(value) is not None or value.op == ops.TOLIST


def _whole(least: int, most: int = 2**31, *, but: int | None = None) -> Test:
    return lambda value, call: (
        type(number := constant(value)) is int and least <= number <= most and number != but
    )


def _is_not_black(value: Value, call: Call) -> bool:
    return any(constant(each) for each in exact_items(value) or (value,))


def _is_second_side(value: Value, call: Call) -> bool:
    first, second = constant(call.args[0]), constant(value)
    return value is call.args[0] or (type(first) is int and type(second) is int and 2 * second > first)


def _is_square_kernel(value: Value, call: Call) -> bool:
    """Keras 1 took the kernel's rows and columns apart. Patches are cut with even sizes."""
    return constant(value) == constant(call.args[1]) in (3, 5) and imports(call.module, "tensorflow")


def _opencv(prefix: str, *harmless: str) -> Test:
    def test(value: Value, call: Call) -> bool:
        parts = value.origin.args if value.origin and value.op in (ops.BITOR, ops.ADD) else value.options()
        names = [each.name for each in parts if isinstance(each, External)]
        return any(each.startswith(f"cv2.{prefix}") and not each.endswith(harmless) for each in names)

    return test


_NN, _F = "torch.nn.", "torch.nn.functional."
_OLD_LOSS = "size_average reduce reduction"
_CLASS_LOSS = "weight size_average ignore_index reduce reduction"
_SEQUENCES = "bias batch_first dropout bidirectional"
_NORMS = _NN + "{Batch,Instance}Norm{1,2,3}d"
_CLASS_LOSSES = _NN + "{CrossEntropy,NLL}Loss " + _F + "{cross_entropy,nll_loss}"
_PLAIN_LOSSES = _F + "{mse_loss,l1_loss,smooth_l1_loss,kl_div}"
_WARPS = "cv2.warp{Affine,Perspective}"

SIGNATURES = {
    _NN + "LeakyReLU": "/ negative_slope inplace",
    _F + "leaky_relu": "input / negative_slope inplace",
    _NN + "Dropout{,1d,2d,3d}": "/ p inplace",
    _F + "dropout{,1d,2d,3d}": "input / p training inplace",
    _NORMS: "num_features / eps momentum affine track_running_stats",
    _NN + "LayerNorm": "normalized_shape / eps elementwise_affine",
    _NN + "Linear": "in_features out_features / bias",
    _NN + "Conv{1,2,3}d": "in_channels out_channels kernel_size / stride padding dilation groups bias",
    _NN + "MaxPool{1,2,3}d": "kernel_size / stride padding dilation",
    _NN + "{LSTM,GRU}": f"input_size hidden_size / num_layers {_SEQUENCES}",
    _NN + "RNN": f"input_size hidden_size / num_layers nonlinearity {_SEQUENCES}",
    _NN + "MultiheadAttention": "embed_dim num_heads / dropout bias add_bias_kv add_zero_attn kdim vdim "
    "batch_first",
    _NN + "Upsample": "/ size scale_factor mode",
    _F + "interpolate": "input / size scale_factor mode",
    _F + "normalize torch.norm": "input / p dim",
    _NN + "{MSE,L1,KLDiv}Loss": f"/ {_OLD_LOSS}",
    _NN + "SmoothL1Loss": f"/ {_OLD_LOSS} beta",
    _PLAIN_LOSSES: f"input target / {_OLD_LOSS}",
    _NN + "{CrossEntropy,NLL}Loss": f"/ {_CLASS_LOSS}",
    _F + "{cross_entropy,nll_loss}": f"input target / {_CLASS_LOSS}",
    _NN + "BCEWithLogitsLoss": f"/ weight {_OLD_LOSS} pos_weight",
    _F + "binary_cross_entropy_with_logits": f"input target / weight {_OLD_LOSS} pos_weight",
    "torch.optim.SGD": "params / lr momentum dampening weight_decay nesterov",
    "torch.optim.RMSprop": "params / lr alpha eps weight_decay momentum",
    "torch.optim.Adam{,W}": "params / lr betas eps weight_decay",
    "torchvision.transforms.{,v2.}RandomCrop": "size / padding",
    "keras.layers.Conv{,olution}2D": "filters kernel_size / strides padding",
    "numpy.random.choice": "a / size replace p",
    "cv2.resize": "src dsize / dst fx fy interpolation",
    _WARPS: "src M dsize / dst flags borderMode borderValue",
    "cv2.GaussianBlur": "src ksize sigmaX / dst sigmaY borderType",
    "cv2.{erode,dilate}": "src kernel / dst anchor iterations",
    "cv2.morphologyEx": "src op kernel / dst anchor iterations",
    "cv2.Sobel": "src ddepth dx dy / dst ksize",
    "cv2.Laplacian": "src ddepth / dst ksize",
    "cv2.Canny": "image threshold1 threshold2 / edges apertureSize",
    "cv2.copyMakeBorder": "src top bottom left right borderType / dst value",
}
"""The first positional parameters. Those after the `/` are optional."""

SLIPS: tuple[tuple[str, str, Test, str], ...] = (
    (f"{_NN}LeakyReLU {_F}leaky_relu", "negative_slope", _is_flag, "inplace"),
    (_NN + "Dropout{,1d,2d,3d}", "p", _is_true, "inplace"),
    (_F + "dropout{,1d,2d,3d}", "p", _is_mode, "training"),
    (_NORMS, "eps", _is_large_fraction, "momentum"),
    (_NORMS, "eps", _is_true, "affine"),
    (_NN + "LayerNorm", "eps", _whole(1), ""),
    (_NN + "LayerNorm", "eps", _is_true, "elementwise_affine"),
    (_NN + "Linear", "bias", _is_layer, ""),
    (_NN + "Linear", "bias", _is_fraction, ""),
    (_NN + "{RNN,LSTM,GRU}", "bias", _is_fraction, "dropout"),
    (_NN + "{RNN,LSTM,GRU}", "batch_first", _is_fraction, "dropout"),
    (f"{_NN}Upsample {_F}interpolate", "size", _whole(2, 2), "scale_factor"),
    (_F + "normalize torch.norm", "p", _is_last_axis, "dim"),
    (_NN + "{MSE,L1,KLDiv,SmoothL1,BCEWithLogits}Loss", "size_average", _is_reduction, "reduction"),
    (f"{_PLAIN_LOSSES} {_F}binary_cross_entropy_with_logits", "size_average", _is_reduction, "reduction"),
    (_NN + "SmoothL1Loss", "size_average", _is_fraction, "beta"),
    (_CLASS_LOSSES, "size_average", _is_reduction, "reduction"),
    (_CLASS_LOSSES, "size_average", _whole(2), "ignore_index"),
    (_CLASS_LOSSES, "size_average", _whole(-1, -1), "ignore_index"),
    ("torchvision.transforms.{,v2.}RandomCrop", "padding", _is_second_side, ""),
    ("keras.layers.Conv{,olution}2D", "strides", _is_square_kernel, ""),
    ("numpy.random.choice", "replace", _is_list, "p"),
    *(("cv2.resize", each, _opencv("INTER_", "_LINEAR"), "interpolation") for each in ("dst", "fx", "fy")),
    (_WARPS, "dst", _opencv("INTER_", "_LINEAR"), "flags"),
    (_WARPS, "dst", _opencv("BORDER_", "_CONSTANT"), "borderMode"),
    ("cv2.GaussianBlur", "sigmaX", _opencv("BORDER_", "_CONSTANT"), ""),
    ("cv2.GaussianBlur", "dst", _opencv("BORDER_", "_DEFAULT", "101"), "borderType"),
    ("cv2.{erode,dilate,morphologyEx}", "dst", _whole(2), "iterations"),
    ("cv2.Sobel", "dst", _whole(1, but=3), "ksize"),
    ("cv2.Laplacian", "dst", _whole(3), "ksize"),
    ("cv2.Canny", "edges", _whole(5, 7), "apertureSize"),
    ("cv2.copyMakeBorder", "dst", _is_not_black, "value"),
)
"""The callees, a parameter, what gives away a value that was not meant for it, and where that belongs."""


class Slip(NamedTuple):
    call: Call
    argument: ast.expr
    lands_on: str
    meant: str
    """Empty if the callee has no parameter for it."""


class _Callee(NamedTuple):
    parameters: list[str]
    required: int
    slips: list[tuple[str, Test, str]]


@cache
def _callees() -> dict[str, _Callee]:
    callees = {}
    for names, parameters in SIGNATURES.items():
        required, _, optional = (each.split() for each in parameters.partition("/"))
        callees.update({name: _Callee(required + optional, len(required), []) for name in split(names)})
    for names, parameter, test, meant in SLIPS:
        for name in split(names):
            callees[name].slips.append((parameter, test, meant))
    return callees


def calls_named(program: Program, *names: str) -> Iterator[Call]:
    """The calls of these library functions and classes, whatever neutral operation they are."""
    for name in names:
        for op in dict.fromkeys([name, *(each.op for each in program.models.functions.get(name, ()))]):
            yield from (each for each in program.calls(Op(op)) if each.name == name and each.layer is None)


def slipped_arguments(program: Program) -> Iterator[Slip]:
    callees, seen = _callees(), set()
    for call in calls_named(program, *callees):
        callee, node = callees[call.name], call.node
        if (
            isinstance(node, ast.Call)
            and len(node.args) == len(call.args) >= callee.required
            and not call.rest
        ):
            if (key := (node, *map(constant, call.args))) not in seen:
                seen.add(key)
                yield from _slips(call, node.args, callee)


def _slips(call: Call, written: list[ast.expr], callee: _Callee) -> Iterator[Slip]:
    left_out = [each for each in callee.parameters[len(written) :] if each not in call.keywords]
    for place, (parameter, node) in enumerate(zip(callee.parameters, written, strict=False)):
        meant = [to for at, test, to in callee.slips if at == parameter and test(call.args[place], call)]
        name = getattr(node, "id", "") or getattr(node, "attr", "")
        if not meant and place >= callee.required and name:
            meant = [
                each for each in left_out if hints.spelled(each) == hints.spelled(name) and hints.words(name)
            ]
        if meant:
            yield Slip(call, node, parameter, meant[0] if meant[0] not in call.keywords else "")
