"""What sets JAX arrays apart from NumPy's: `.at[]` updates, no lists, and no numbers while tracing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, List, Object, Tuple, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Host, SequenceAsArray
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import JAX_ARRAY, NDARRAY
from flake8_mlbugs.models.host import observe
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_IN_BOTH_TABLES = (
    "abs absolute add allclose append arccos arcsin arctan arctan2 argwhere bincount broadcast_to ceil clip "
    "convolve corrcoef cos cosh count_nonzero cov cross diag divide dot equal exp exp2 expand_dims expm1 "
    "floor full_like hypot inner isclose isfinite isinf isnan kron log log10 log1p log2 logaddexp "
    "logical_and logical_not logical_or matmul maximum median minimum mod multiply nan_to_num nanmax nanmean "
    "nanmin nansum nonzero ones_like outer pad percentile power quantile ravel roll sign sin "
    "sinh sort sqrt square subtract take tan tanh tensordot trace tril triu unique where zeros_like "
    "linalg.{cholesky,det,eig,eigh,eigvalsh,inv,norm,pinv,qr,slogdet,solve,svd}"
)
NEED_NUMBERS = split(
    f"{_IN_BOTH_TABLES} array asarray average column_stack concatenate einsum hstack stack vstack interp "
    "arange float32 float64 int32 int64 fft.{fft,ifft,rfft,fft2}"
)
"""NumPy functions that raise on a tracer. `sum`, `reshape` and the like call its methods, and work."""
REFUSE_LISTS = split(
    f"{_IN_BOTH_TABLES} sum mean max min amax amin prod std var all any argmax argmin argsort cumsum cumprod "
    "diff flip repeat reshape round searchsorted squeeze tile transpose"
)
"""Functions of `jax.numpy` that raise if their first argument is a list or tuple."""

_LEAVES = (Op("jax.tree.leaves"), Op("jax.tree_util.tree_leaves"))
_needs_numbers = observe(Host.CONVERSION)
function([f"numpy.{name}" for name in NEED_NUMBERS], first=True)(_needs_numbers)
function(
    "builtins.{float,int,bool,range,max,min,any,all} scipy.special.{expit,softmax,logsumexp,erf,gammaln} "
    "math.{exp,log,log2,log10,sqrt,sin,cos,tan,tanh,pow,floor,ceil,isnan,isinf,isfinite,fabs}",
    first=True,
)(_needs_numbers)
method([JAX_ARRAY, ANY], "item tolist", first=True)(_needs_numbers)


@function([f"jax.numpy.{name}" for name in REFUSE_LISTS], first=True)
@function("jax.nn.{softmax,log_softmax,logsumexp,relu}", first=True)
def _refuse_lists(vm: Interpreter, call: Call) -> None:
    if call.args and (isinstance(call.args[0], (List, Tuple)) or call.args[0].op in _LEAVES):
        vm.emit(SequenceAsArray(call, call.args[0]))


@method(
    [JAX_ARRAY, NDARRAY, ANY],
    "set add subtract multiply mul divide power min max apply",
    op=ops.AT_UPDATE,
    first=True,
)
def _update_at(vm: Interpreter, call: Call) -> Value | None:
    """The receiver `x.at[index]` has the type of its index, if that is an array."""
    indexed = call.args[0].origin
    helper = indexed.args[0].origin if indexed and indexed.op == ops.GETITEM else None
    if not helper or helper.name != "at" or not helper.args:
        return None
    array = helper.args[0]
    # A data frame has an `at` too.
    if JAX_ARRAY not in array.types and not (array.is_duck and imports(call.module, "jax")):
        return None
    call.args[0] = array
    result = vm.derive(call, (JAX_ARRAY,))
    result.shape = array.shape
    return result


@function("jax.new_ref jax.ref.new_ref")
def _reference(vm: Interpreter, call: Call) -> Value:
    """A reference is mutable, also under tracing."""
    return Object(call, ("jax.Ref",))


@function("jax.device_get", params="x", op=ops.NUMPY)
def _device_get(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (NDARRAY,) if JAX_ARRAY in call.first.types else ())


@function("jax.block_until_ready", params="x")
@method(JAX_ARRAY, "block_until_ready")
def _when_ready(vm: Interpreter, call: Call) -> Value:
    return call.first
