"""Which functions and methods are which neutral operation.

Python's operators arrive under these names too: add, sub, mul, div, pow, matmul, neg, eq, lt, getitem.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import method, operation, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import ANY, Value
from flake8_mlbugs.domain.roles import ARRAYS, JAX_ARRAY, NDARRAY, TENSOR, TF_TENSOR

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

X = "input|a|x|tensor|self|x1"
AXIS = "dim|axis"
KEEP = "keepdim|keepdims|keep_dims"


def declare(
    op: str, params: str, *, torch: str = "", numpy: str = "", jax: str = "", tf: str = "", methods: str = ""
) -> None:
    """Functions by library, less its prefix (`numpy` also covers `jax.numpy`), and array methods."""
    operation(op, functions=[f"torch.{name}" for name in split(torch)], params=params, gives=TENSOR)
    operation(op, functions=[f"numpy.{name}" for name in split(numpy)], params=params, gives=NDARRAY)
    operation(op, functions=[f"jax.numpy.{name}" for name in split(numpy)], params=params, gives=JAX_ARRAY)
    operation(op, functions=[f"jax.{name}" for name in split(jax)], params=params, gives=JAX_ARRAY)
    operation(op, functions=[f"tensorflow.{name}" for name in split(tf)], params=params, gives=TF_TENSOR)
    operation(op, types=(*ARRAYS, ANY), methods=methods, params=params)


def declare_torch_methods(op: str, params: str, methods: str) -> None:
    """Methods that only tensors have, so that calling one shows the result to be a tensor."""
    operation(op, types=(TENSOR, ANY), methods=methods, params=params, gives=TENSOR)


for _op in ("exp", "log", "sqrt", "abs", "square", "sin", "cos", "sign", "floor", "ceil", "round", "log1p"):
    declare(_op, X, torch=_op, numpy=_op, tf=f"{_op} math.{_op}", methods=_op)
declare("neg", X, torch="neg negative", numpy="negative", tf="negative", methods="neg")
for _op, _long in (
    ("add", "add"),
    ("sub", "subtract"),
    ("mul", "multiply"),
    ("div", "divide"),
    ("pow", "power"),
):
    declare(
        _op,
        f"{X} other|x2|y|exponent",
        torch=f"{_op} {_long}" if _op not in ("add", "pow") else _op,
        numpy=_long,
    )
    operation(
        _op, functions=f"tensorflow.{_long if _op != 'pow' else _op}", params=f"{X} other|y", gives=TF_TENSOR
    )
    operation(_op, types=TENSOR if _op == "add" else (TENSOR, ANY), methods=_op, params=f"{X} other|exponent")
for _op in COMPARISONS:
    declare(_op, f"{X} other", torch=_op, methods=_op)
declare(
    "matmul",
    f"{X} other|mat2|b|x2",
    torch="matmul mm bmm spmm sparse.mm",
    numpy="matmul",
    tf="matmul",
    methods="matmul mm bmm",
)
declare(
    "clamp",
    f"{X} min|a_min max|a_max",
    torch="clamp clip",
    numpy="clip",
    methods="clamp clip",
)
declare("clamp", f"{X}|t min|clip_value_min max|clip_value_max", tf="clip_by_value")
declare("where", "condition input|x other|y", torch="where", numpy="where", tf="where")
declare("maximum", f"{X} other|x2|y", torch="maximum", numpy="maximum", tf="maximum math.maximum")
declare("minimum", f"{X} other|x2|y", torch="minimum", numpy="minimum", tf="minimum math.minimum")
declare("eq", f"{X} other|x2|y", numpy="equal", tf="equal math.equal")
declare("ne", f"{X} other|x2|y", numpy="not_equal", tf="not_equal math.not_equal")
declare("bitand", f"{X} other|x2|y", torch="logical_and", numpy="logical_and", tf="logical_and")
declare("bitor", f"{X} other|x2|y", torch="logical_or", numpy="logical_or", tf="logical_or")
declare("dot", f"{X} other|b|tensor", torch="dot", numpy="dot")
operation("dot", types=(TENSOR, NDARRAY, JAX_ARRAY), methods="dot", params="self other|b|tensor")
declare("outer", f"{X} vec2|b", torch="outer", numpy="outer")
declare("einsum", "equation", torch="einsum", numpy="einsum", tf="einsum")
declare(
    "pointwise",
    X,
    torch="rsqrt reciprocal log2 log10 expm1 erf tan sinh cosh atan acos asin nan_to_num clamp_min clamp_max",
    numpy="reciprocal log2 log10 expm1 tan sinh cosh arctan arccos arcsin nan_to_num absolute",
    jax="lax.rsqrt",
    tf="math.rsqrt",
)
declare_torch_methods("pointwise", "self", "rsqrt reciprocal log2 log10 expm1 nan_to_num clamp_min clamp_max")
declare("masked_fill", f"{X} mask value", torch="masked_fill")
declare_torch_methods("masked_fill", "self mask value", "masked_fill")
declare("triangle", f"{X}|m diagonal|k", torch="tril triu", numpy="tril triu", methods="tril triu")
declare("cumsum", f"{X} {AXIS}", torch="cumsum cumprod", numpy="cumsum cumprod")
operation("cumsum", types=ARRAYS, methods="cumsum cumprod", params=f"self {AXIS}")
declare("reorder", f"{X}|m", torch="flip roll", numpy="flip roll")
operation("reorder", types=TENSOR, methods="flip roll", params="self")

_TF_REDUCTIONS = {"std": "math.reduce_std", "var": "math.reduce_variance", "median": ""}
for _op in ("sum", "mean", "prod", "max", "min", "std", "var", "median", "any", "all"):
    _tf = _TF_REDUCTIONS.get(_op, f"reduce_{_op} math.reduce_{_op}")
    declare(_op, f"{X} {AXIS} * {KEEP}", torch=_op, numpy=_op, tf=_tf, methods=_op)
for _op in ("argmax", "argmin"):
    declare(_op, f"{X} {AXIS} * {KEEP}", torch=_op, numpy=_op, tf=f"{_op} math.{_op}", methods=_op)
declare("amax", f"{X} {AXIS} * {KEEP}", torch="amax amin", numpy="amax amin", methods="amax amin")
declare(
    "logsumexp",
    f"{X} {AXIS} * {KEEP}",
    torch="logsumexp",
    jax="nn.logsumexp scipy.special.logsumexp",
    tf="reduce_logsumexp",
    methods="logsumexp",
)
declare("norm", f"{X} p|ord {AXIS} {KEEP}", torch="norm linalg.{norm,vector_norm}", numpy="linalg.norm")
operation("norm", types=TENSOR, methods="norm", params=f"self p {AXIS} {KEEP}")
declare("topk", f"{X} k {AXIS}", torch="topk")
declare_torch_methods("topk", f"self k {AXIS}", "topk")

declare("reshape", f"{X} shape|newshape", torch="reshape", numpy="reshape", tf="reshape", methods="reshape")
declare_torch_methods("reshape", "self shape", "view")
declare_torch_methods("reshape_as", "self other", "view_as reshape_as")
declare("flatten", f"{X} start_dim end_dim", torch="flatten", methods="flatten")
declare("flatten", X, torch="ravel", numpy="ravel", methods="ravel")
declare("squeeze", f"{X} {AXIS}", torch="squeeze", numpy="squeeze", tf="squeeze", methods="squeeze")
declare("unsqueeze", f"{X} {AXIS}", torch="unsqueeze", numpy="expand_dims", tf="expand_dims")
declare_torch_methods("unsqueeze", f"self {AXIS}", "unsqueeze")
declare(
    "transpose",
    f"{X} dim0|axes|perm dim1",
    torch="transpose t",
    numpy="transpose",
    methods="transpose t",
)
declare("transpose", f"{X} dim0|axes|perm", tf="transpose")
declare("permute", f"{X} dims", torch="permute")
declare_torch_methods("permute", "self dims", "permute")
declare_torch_methods("expand", "self size", "expand expand_as")
declare("expand", f"{X}|array size|shape", torch="broadcast_to", numpy="broadcast_to", tf="broadcast_to")
declare("repeat", f"{X} repeats {AXIS}", torch="repeat_interleave", numpy="repeat", methods="repeat")
declare_torch_methods("repeat", f"self repeats {AXIS}", "repeat_interleave")
declare("tile", f"{X}|A dims|reps|multiples", torch="tile", numpy="tile", tf="tile")
declare(
    "transpose", f"{X} dim0|axis0|axis1 dim1|axis2", torch="swapaxes", numpy="swapaxes", methods="swapaxes"
)
declare("moveaxis", f"{X} source destination", torch="moveaxis movedim", numpy="moveaxis", methods="movedim")
declare_torch_methods("unflatten", "self dim sizes", "unflatten")
declare("chunk", f"{X} chunks {AXIS}", torch="chunk")
declare_torch_methods("chunk", f"self chunks {AXIS}", "chunk")
declare("unbind", f"{X} {AXIS}", torch="unbind")
declare_torch_methods("unbind", f"self {AXIS}", "unbind")
_SECTIONS = "sections|split_size|split_size_or_sections|indices_or_sections"
declare("split", f"{X}|ary {_SECTIONS} {AXIS}", torch="split", numpy="split")
operation("split", types=TENSOR, methods="split", params=f"self {_SECTIONS} {AXIS}")
declare("index_select", f"{X} {AXIS} index", torch="index_select")
declare_torch_methods("index_select", f"self {AXIS} index", "index_select")
declare("gather", f"{X}|arr index|indices {AXIS}", numpy="take_along_axis")
declare("pad", f"{X}|array pad|pad_width", torch="nn.functional.pad", numpy="pad")
declare(
    "one_hot", f"{X}|indices num_classes|depth", torch="nn.functional.one_hot", jax="nn.one_hot", tf="one_hot"
)
declare(
    "cat", f"tensors|arrays|values {AXIS}", torch="cat concat concatenate", numpy="concatenate", tf="concat"
)
declare("stack", f"tensors|arrays|values {AXIS}", torch="stack", numpy="stack", tf="stack")
declare("gather", f"{X} {AXIS} index", torch="gather")
operation("gather", types=(TENSOR,), methods="gather", params=f"self {AXIS} index")
declare("cat", "tensors|tup", torch="hstack vstack", numpy="hstack vstack")

declare("copy", X, torch="clone", numpy="copy", tf="identity")
declare_torch_methods("copy", "self", "clone contiguous")
operation("copy", types=(NDARRAY, JAX_ARRAY), methods="copy", params="self")
declare("cast", f"{X} dtype", tf="cast", methods="astype")
declare_torch_methods("cast", "self dtype|other", "float double half bfloat16 long int bool type_as")
operation("cast", types=TENSOR, methods="type", params="self dtype")
declare_torch_methods("to", "self device", "to cuda cpu")
declare("detach", X, torch="detach", jax="lax.stop_gradient", tf="stop_gradient")
declare_torch_methods("detach", "self", "detach")
operation("numpy", types=(TENSOR, TF_TENSOR, ANY), methods="numpy", params="self", gives=NDARRAY)
operation("item", types=(*ARRAYS, ANY), methods="item", params="self", gives="builtins.float")
operation("tolist", types=(*ARRAYS, ANY), methods="tolist", params="self", gives="builtins.list")
declare(
    "tensor",
    "data|object|a|value|ndarray",
    torch="tensor as_tensor from_numpy Tensor {,cuda.}{Float,Long,Double}Tensor",
    numpy="array asarray",
    tf="constant convert_to_tensor",
)

_CREATORS = "zeros ones empty full"
declare("new", "size|shape", torch=_CREATORS, numpy=_CREATORS, tf="zeros ones fill")
declare(
    "new_like",
    X,
    torch="{zeros,ones,empty,full}_like",
    numpy="{zeros,ones,empty,full}_like",
    tf="{zeros,ones}_like",
)
declare_torch_methods("new_sized", "self size", "new_zeros new_ones new_empty new_full")
operation("new_sized", types=TENSOR, methods="new", params="self size")
declare("arange", "start", torch="arange", numpy="arange", tf="range")
declare("linspace", "start end|stop steps|num", torch="linspace", numpy="linspace", tf="linspace")
declare("eye", "n|N m|M", torch="eye", numpy="eye")
declare("random", "size", torch="rand randn randint")
declare("random_like", X, torch="{rand,randn}_like")

declare(
    "softmax",
    f"{X}|logits {AXIS}",
    torch="softmax nn.functional.softmax",
    jax="nn.softmax",
    tf="nn.softmax",
    methods="softmax",
)
declare(
    "log_softmax",
    f"{X}|logits {AXIS}",
    torch="log_softmax nn.functional.log_softmax",
    jax="nn.log_softmax",
    tf="nn.log_softmax",
    methods="log_softmax",
)
operation("softmax", functions="scipy.special.softmax", params=f"{X} {AXIS}", gives=NDARRAY)
operation("sigmoid", functions="scipy.special.expit", params=X, gives=NDARRAY)
declare(
    "sigmoid",
    X,
    torch="sigmoid special.expit nn.functional.sigmoid",
    jax="nn.sigmoid",
    tf="sigmoid nn.sigmoid math.sigmoid",
    methods="sigmoid",
)
declare("log_sigmoid", X, torch="nn.functional.logsigmoid", jax="nn.log_sigmoid", tf="math.log_sigmoid")
declare(
    "relu",
    f"{X} inplace",
    torch="relu nn.functional.{relu,relu6}",
    jax="nn.relu",
    methods="relu",
)
declare("relu", X, tf="nn.relu")
declare(
    "tanh",
    X,
    torch="tanh nn.functional.tanh",
    numpy="tanh",
    jax="nn.tanh",
    tf="tanh nn.tanh math.tanh",
    methods="tanh",
)
declare(
    "activation",
    X,
    torch="nn.functional.{gelu,silu,elu,selu,celu,leaky_relu,softplus,mish,hardswish,hardtanh,hardsigmoid,prelu}",
    jax="nn.{gelu,silu,swish,elu,selu,leaky_relu,softplus}",
    tf="nn.{gelu,silu,swish,elu,selu,leaky_relu,softplus}",
)


@method(ANY, "norm", params=f"self p {AXIS} {KEEP}", op="norm")
@method(ANY, "gather", params=f"self {AXIS} index", op="gather")
@method(ANY, "split", params=f"self {_SECTIONS} {AXIS}", op="split")
def _tensor_method(vm: Interpreter, call: Call) -> Value | None:
    """Layers, processes and strings have methods of these names too, but only a tensor's take an axis."""
    return (
        vm.derive(call, (TENSOR,)) if type(call.const("dim")) is int and "axis" not in call.keywords else None
    )
