"""Less common spellings of comparisons and roundings, which pass no gradient."""

from flake8_mlbugs.core.run.registry import operation
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.roles import TENSOR
from flake8_mlbugs.models.arrays.operations import AXIS, X, declare

for _op, _name in ((ops.GT, "greater"), (ops.GE, "greater_equal"), (ops.LT, "less"), (ops.LE, "less_equal")):
    declare(_op, f"{X} other|x2|y", torch=_name, numpy=_name, methods=_name)
declare(ops.ROUND, X, numpy="rint")
operation(ops.FLOOR, functions="torch.trunc", types=TENSOR, methods="trunc", params=X, gives=TENSOR)
operation(
    ops.ARGSORT,
    functions="torch.argsort",
    types=TENSOR,
    methods="argsort",
    params=f"{X} {AXIS}",
    gives=TENSOR,
)
