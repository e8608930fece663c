"""Which functions and methods are which neutral operation.

Python's operators arrive under these names too: add, sub, mul, div, pow, matmul, neg, eq, lt, getitem.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import method, operation, refine, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import ANY, Data, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import ARRAYS, JAX_ARRAY, NDARRAY, TENSOR, TF_TENSOR

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

X = "input|a|x|tensor|self|x1"
AXIS = "dim|axis"
KEEP = "keepdim|keepdims|keep_dims"


def declare(
    op: Op, params: str, *, torch: str = "", numpy: str = "", jax: str = "", tf: str = "", methods: str = ""
) -> None:
    """Functions by library, less its prefix (`numpy` also covers `jax.numpy`), and array methods."""
    operation(op, functions=[f"torch.{name}" for name in split(torch)], params=params, gives=TENSOR)
    operation(op, functions=[f"numpy.{name}" for name in split(numpy)], params=params, gives=NDARRAY)
    operation(op, functions=[f"jax.numpy.{name}" for name in split(numpy)], params=params, gives=JAX_ARRAY)
    operation(op, functions=[f"jax.{name}" for name in split(jax)], params=params, gives=JAX_ARRAY)
    operation(op, functions=[f"tensorflow.{name}" for name in split(tf)], params=params, gives=TF_TENSOR)
    operation(op, types=(*ARRAYS, ANY), methods=methods, params=params)


def declare_torch_methods(op: Op, params: str, methods: str) -> None:
    """Methods that only tensors have, so that calling one shows the result to be a tensor."""
    operation(op, types=(TENSOR, ANY), methods=methods, params=params, gives=TENSOR)


for _op in (
    ops.EXP,
    ops.LOG,
    ops.SQRT,
    ops.ABS,
    ops.SQUARE,
    ops.SIN,
    ops.COS,
    ops.SIGN,
    ops.FLOOR,
    ops.CEIL,
    ops.ROUND,
    ops.LOG1P,
):
    declare(_op, X, torch=_op, numpy=_op, tf=f"{_op} math.{_op}", methods=_op)
declare(ops.NEG, X, torch="neg negative", numpy="negative", tf="negative", methods="neg")
for _op, _long in (
    (ops.ADD, "add"),
    (ops.SUB, "subtract"),
    (ops.MUL, "multiply"),
    (ops.DIV, "divide"),
    (ops.POW, "power"),
):
    declare(
        _op,
        f"{X} other|x2|y|exponent",
        torch=f"{_op} {_long}" if _op not in (ops.ADD, ops.POW) else _op,
        numpy=_long,
    )
    operation(
        _op,
        functions=f"tensorflow.{_long if _op != ops.POW else _op}",
        params=f"{X} other|y",
        gives=TF_TENSOR,
    )
    operation(
        _op, types=TENSOR if _op == ops.ADD else (TENSOR, ANY), methods=_op, params=f"{X} other|exponent"
    )
for _op in COMPARISONS:
    declare(_op, f"{X} other", torch=_op, methods=_op)
declare(
    ops.MATMUL,
    f"{X} other|mat2|b|x2",
    torch="matmul mm bmm spmm sparse.mm",
    numpy="matmul",
    tf="matmul",
    methods="matmul mm bmm",
)
declare(
    ops.CLAMP,
    f"{X} min|a_min max|a_max",
    torch="clamp clip",
    numpy="clip",
    methods="clamp clip",
)
declare(ops.CLAMP, f"{X}|t min|clip_value_min max|clip_value_max", tf="clip_by_value")
declare(ops.WHERE, "condition input|x other|y", torch="where", numpy="where", tf="where")
declare(ops.MAXIMUM, f"{X} other|x2|y", torch="maximum", numpy="maximum", tf="maximum math.maximum")
declare(ops.MINIMUM, f"{X} other|x2|y", torch="minimum", numpy="minimum", tf="minimum math.minimum")
declare(ops.EQ, f"{X} other|x2|y", numpy="equal", tf="equal math.equal")
declare(ops.NE, f"{X} other|x2|y", numpy="not_equal", tf="not_equal math.not_equal")
declare(ops.BITAND, f"{X} other|x2|y", torch="logical_and", numpy="logical_and", tf="logical_and")
declare(ops.BITOR, f"{X} other|x2|y", torch="logical_or", numpy="logical_or", tf="logical_or")
declare(ops.DOT, f"{X} other|b|tensor", torch="dot", numpy="dot")
operation(ops.DOT, types=(TENSOR, NDARRAY, JAX_ARRAY), methods="dot", params="self other|b|tensor")
declare(ops.OUTER, f"{X} vec2|b", torch="outer", numpy="outer")
declare(ops.EINSUM, "equation", torch="einsum", numpy="einsum", tf="einsum")
declare(
    ops.POINTWISE,
    X,
    torch="rsqrt reciprocal log2 log10 expm1 erf tan sinh cosh atan acos asin nan_to_num clamp_min clamp_max",
    numpy="reciprocal log2 log10 expm1 tan sinh cosh arctan arccos arcsin nan_to_num absolute",
    jax="lax.rsqrt",
    tf="math.rsqrt",
)
declare_torch_methods(
    ops.POINTWISE, "self", "rsqrt reciprocal log2 log10 expm1 nan_to_num clamp_min clamp_max"
)
declare(ops.MASKED_FILL, f"{X} mask value", torch="masked_fill")
declare_torch_methods(ops.MASKED_FILL, "self mask value", "masked_fill")
declare(ops.TRIANGLE, f"{X}|m diagonal|k", torch="tril triu", numpy="tril triu", methods="tril triu")
declare(ops.CUMSUM, f"{X} {AXIS}", torch="cumsum cumprod", numpy="cumsum cumprod")
operation(ops.CUMSUM, types=ARRAYS, methods="cumsum cumprod", params=f"self {AXIS}")
declare(ops.REORDER, f"{X}|m", torch="flip roll", numpy="flip roll")
operation(ops.REORDER, types=TENSOR, methods="flip roll", params="self")

_TF_REDUCTIONS = {ops.STD: "math.reduce_std", ops.VAR: "math.reduce_variance", ops.MEDIAN: ""}
for _op in (ops.SUM, ops.MEAN, ops.PROD, ops.MAX, ops.MIN, ops.STD, ops.VAR, ops.MEDIAN, ops.ANY, ops.ALL):
    _tf = _TF_REDUCTIONS.get(_op, f"reduce_{_op} math.reduce_{_op}")
    declare(_op, f"{X} {AXIS} * {KEEP}", torch=_op, numpy=_op, tf=_tf, methods=_op)
for _op in (ops.ARGMAX, ops.ARGMIN):
    declare(_op, f"{X} {AXIS} * {KEEP}", torch=_op, numpy=_op, tf=f"{_op} math.{_op}", methods=_op)
declare(ops.AMAX, f"{X} {AXIS} * {KEEP}", torch="amax amin", numpy="amax amin", methods="amax amin")
declare(
    ops.LOGSUMEXP,
    f"{X} {AXIS} * {KEEP}",
    torch="logsumexp",
    jax="nn.logsumexp scipy.special.logsumexp",
    tf="reduce_logsumexp",
    methods="logsumexp",
)
declare(ops.NORM, f"{X} p|ord {AXIS} {KEEP}", torch="norm linalg.{norm,vector_norm}", numpy="linalg.norm")
operation(ops.NORM, types=TENSOR, methods="norm", params=f"self p {AXIS} {KEEP}")
declare(ops.TOPK, f"{X} k {AXIS}", torch="topk")
declare_torch_methods(ops.TOPK, f"self k {AXIS}", "topk")

declare(ops.RESHAPE, f"{X} shape|newshape", torch="reshape", numpy="reshape", tf="reshape", methods="reshape")
declare_torch_methods(ops.RESHAPE, "self shape", "view")
declare_torch_methods(ops.RESHAPE_AS, "self other", "view_as reshape_as")
declare(ops.FLATTEN, f"{X} start_dim end_dim", torch="flatten", methods="flatten")
declare(ops.FLATTEN, X, torch="ravel", numpy="ravel", methods="ravel")
declare(ops.SQUEEZE, f"{X} {AXIS}", torch="squeeze", numpy="squeeze", tf="squeeze", methods="squeeze")
declare(ops.UNSQUEEZE, f"{X} {AXIS}", torch="unsqueeze", numpy="expand_dims", tf="expand_dims")
declare_torch_methods(ops.UNSQUEEZE, f"self {AXIS}", "unsqueeze")
declare(
    ops.TRANSPOSE,
    f"{X} dim0|axes|perm dim1",
    torch="transpose t",
    numpy="transpose",
    methods="transpose t",
)
declare(ops.TRANSPOSE, f"{X} dim0|axes|perm", tf="transpose")
declare(ops.PERMUTE, f"{X} dims", torch="permute")
declare_torch_methods(ops.PERMUTE, "self dims", "permute")
declare_torch_methods(ops.EXPAND, "self size", "expand expand_as")
declare(ops.EXPAND, f"{X}|array size|shape", torch="broadcast_to", numpy="broadcast_to", tf="broadcast_to")
declare(ops.REPEAT, f"{X} repeats {AXIS}", torch="repeat_interleave", numpy="repeat", methods="repeat")
declare_torch_methods(ops.REPEAT, f"self repeats {AXIS}", "repeat_interleave")
declare(ops.TILE, f"{X}|A dims|reps|multiples", torch="tile", numpy="tile", tf="tile")
declare(
    ops.TRANSPOSE, f"{X} dim0|axis0|axis1 dim1|axis2", torch="swapaxes", numpy="swapaxes", methods="swapaxes"
)
declare(
    ops.MOVEAXIS, f"{X} source destination", torch="moveaxis movedim", numpy="moveaxis", methods="movedim"
)
declare_torch_methods(ops.UNFLATTEN, "self dim sizes", "unflatten")
declare(ops.CHUNK, f"{X} chunks {AXIS}", torch="chunk")
declare_torch_methods(ops.CHUNK, f"self chunks {AXIS}", "chunk")
declare(ops.UNBIND, f"{X} {AXIS}", torch="unbind")
declare_torch_methods(ops.UNBIND, f"self {AXIS}", "unbind")
_SECTIONS = "sections|split_size|split_size_or_sections|indices_or_sections"
declare(ops.SPLIT, f"{X}|ary {_SECTIONS} {AXIS}", torch="split", numpy="split")
operation(ops.SPLIT, types=TENSOR, methods="split", params=f"self {_SECTIONS} {AXIS}")
declare(ops.INDEX_SELECT, f"{X} {AXIS} index", torch="index_select")
declare_torch_methods(ops.INDEX_SELECT, f"self {AXIS} index", "index_select")
declare(ops.GATHER, f"{X}|arr index|indices {AXIS}", numpy="take_along_axis")
declare(ops.PAD, f"{X}|array pad|pad_width", torch="nn.functional.pad", numpy="pad")
declare(
    ops.ONE_HOT,
    f"{X}|indices num_classes|depth",
    torch="nn.functional.one_hot",
    jax="nn.one_hot",
    tf="one_hot",
)
declare(
    ops.CAT, f"tensors|arrays|values {AXIS}", torch="cat concat concatenate", numpy="concatenate", tf="concat"
)
declare(ops.STACK, f"tensors|arrays|values {AXIS}", torch="stack", numpy="stack", tf="stack")
declare(ops.GATHER, f"{X} {AXIS} index", torch="gather")
operation(ops.GATHER, types=(TENSOR,), methods="gather", params=f"self {AXIS} index")
declare(ops.CAT, "tensors|tup", torch="hstack vstack", numpy="hstack vstack")

declare(ops.COPY, X, torch="clone", numpy="copy", tf="identity")
declare_torch_methods(ops.COPY, "self", "clone contiguous")
operation(ops.COPY, types=(NDARRAY, JAX_ARRAY), methods="copy", params="self")
declare(ops.CAST, f"{X} dtype", tf="cast", methods="astype")
declare_torch_methods(ops.CAST, "self dtype|other", "float double half bfloat16 long int bool type_as")
operation(ops.CAST, types=TENSOR, methods="type", params="self dtype")
declare_torch_methods(ops.TO, "self device", "to cuda cpu")
declare(ops.DETACH, X, torch="detach", jax="lax.stop_gradient", tf="stop_gradient")
declare_torch_methods(ops.DETACH, "self", "detach")
operation(ops.NUMPY, types=(TENSOR, TF_TENSOR, ANY), methods="numpy", params="self", gives=NDARRAY)
operation(ops.ITEM, types=(*ARRAYS, ANY), methods="item", params="self", gives="builtins.float")
operation(ops.TOLIST, types=(*ARRAYS, ANY), methods="tolist", params="self", gives="builtins.list")
declare(
    ops.TENSOR,
    "data|object|a|value|ndarray",
    torch="tensor as_tensor from_numpy Tensor {,cuda.}{Float,Long,Double}Tensor",
    numpy="array asarray",
    tf="constant convert_to_tensor",
)

_CREATORS = "zeros ones empty full"
declare(ops.NEW, "size|shape", torch=_CREATORS, numpy=_CREATORS, tf="zeros ones fill")
declare(
    ops.NEW_LIKE,
    X,
    torch="{zeros,ones,empty,full}_like",
    numpy="{zeros,ones,empty,full}_like",
    tf="{zeros,ones}_like",
)
declare_torch_methods(ops.NEW_SIZED, "self size", "new_zeros new_ones new_empty new_full")
operation(ops.NEW_SIZED, types=TENSOR, methods="new", params="self size")
declare(ops.ARANGE, "start", torch="arange", numpy="arange", tf="range")
declare(ops.LINSPACE, "start end|stop steps|num", torch="linspace", numpy="linspace", tf="linspace")
declare(ops.EYE, "n|N m|M", torch="eye", numpy="eye")
declare(ops.RANDOM, "size", torch="rand randn randint")
declare(ops.RANDOM_LIKE, X, torch="{rand,randn}_like")

declare(
    ops.SOFTMAX,
    f"{X}|logits {AXIS}",
    torch="softmax nn.functional.softmax",
    jax="nn.softmax",
    tf="nn.softmax",
    methods="softmax",
)
declare(
    ops.LOG_SOFTMAX,
    f"{X}|logits {AXIS}",
    torch="log_softmax nn.functional.log_softmax",
    jax="nn.log_softmax",
    tf="nn.log_softmax",
    methods="log_softmax",
)
operation(ops.SOFTMAX, functions="scipy.special.softmax", params=f"{X} {AXIS}", gives=NDARRAY)
operation(ops.SIGMOID, functions="scipy.special.expit", params=X, gives=NDARRAY)
declare(
    ops.SIGMOID,
    X,
    torch="sigmoid special.expit nn.functional.sigmoid",
    jax="nn.sigmoid",
    tf="sigmoid nn.sigmoid math.sigmoid",
    methods="sigmoid",
)
declare(ops.LOG_SIGMOID, X, torch="nn.functional.logsigmoid", jax="nn.log_sigmoid", tf="math.log_sigmoid")
declare(
    ops.RELU,
    f"{X} inplace",
    torch="relu nn.functional.{relu,relu6}",
    jax="nn.relu",
    methods="relu",
)
declare(ops.RELU, X, tf="nn.relu")
declare(
    ops.TANH,
    X,
    torch="tanh nn.functional.tanh",
    numpy="tanh",
    jax="nn.tanh",
    tf="tanh nn.tanh math.tanh",
    methods="tanh",
)
declare(
    ops.ACTIVATION,
    X,
    torch="nn.functional.{gelu,silu,elu,selu,celu,leaky_relu,softplus,mish,hardswish,hardtanh,hardsigmoid,prelu}",
    jax="nn.{gelu,silu,swish,elu,selu,leaky_relu,softplus}",
    tf="nn.{gelu,silu,swish,elu,selu,leaky_relu,softplus}",
)


@method(ANY, "norm", params=f"self p {AXIS} {KEEP}", op=ops.NORM)
@method(ANY, "gather", params=f"self {AXIS} index", op=ops.GATHER)
@method(ANY, "split", params=f"self {_SECTIONS} {AXIS}", op=ops.SPLIT)
def _tensor_method(vm: Interpreter, call: Call) -> Value | None:
    """Layers, processes and strings have methods of these names too, but only a tensor's take an axis."""
    return (
        vm.derive(call, (TENSOR,)) if type(call.const("dim")) is int and "axis" not in call.keywords else None
    )


@refine(ops.MUL, ops.DIV)
def _scaled_by_a_root(vm: Interpreter, call: Call, result: Data) -> None:
    """`x / np.sqrt(width)` is whatever `x` is, since NumPy gives a number for a number."""
    if result.types[:1] == (NDARRAY,) and all(
        not each.types or _is_root_of_a_number(each) for each in call.args
    ):
        result.types = ()


def _is_root_of_a_number(value: Value) -> bool:
    given = value.origin.first if value.origin and value.op in (ops.SQRT, ops.LOG) else None
    return given is not None and not given.shape and set(ARRAYS).isdisjoint(given.types)
