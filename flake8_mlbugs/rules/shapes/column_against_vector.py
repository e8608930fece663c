from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ColumnMetVector
from flake8_mlbugs.domain.tensors import Role, differ
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import nodes_in, operand_node, operand_text
from flake8_mlbugs.queries.values import (
    Call,
    Value,
    columns_of_unknown_rank,
    hold_back_sums_by_example,
    hold_back_unknown_ranks,
    operands_through,
    tensor_uses,
    unwrapped,
)
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence, squeeze_fix

_DIFFERENCES = (ops.SUB, ops.EQ, ops.NE, ops.LOG_PROB)


@rule("MLB010", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def column_against_vector(program: Program) -> Iterator[Report]:
    """A column `[N, 1]` meets a vector `[N]`, and broadcasts to `[N, N]`.

    Every entry is paired with every other instead of with its own. Nothing raises, and the mean of the
    square looks like a loss or an accuracy. A model that is trained on it learns to predict a constant.

    ## Example
    ```python
    import torch
    from torch import nn

    critic = nn.Linear(4, 1)
    returns = torch.randn(32)
    loss = (critic(torch.randn(32, 4)) - returns).pow(2).mean()
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    critic = nn.Linear(4, 1)
    returns = torch.randn(32)
    loss = (critic(torch.randn(32, 4)).squeeze(-1) - returns).pow(2).mean()
    ```

    ## When to ignore
    When all pairs are wanted. Adding the axis on the spot, as in `a[:, None] - b`, is not reported.
    """
    hold_back_sums_by_example(program)
    hold_back_unknown_ranks(program)
    noted = [met for met in program.events(ColumnMetVector) if _pairs_up(program, met)]
    for met in (*noted, *columns_of_unknown_rank(program, noted)):
        if _wants_all_pairs(program, met) or may_be_avoided(met.at):
            continue
        call, unit = met.at, met.column_shape.axes[-1]
        column, vector = (
            operand_text(call, met.column, "a column"),
            operand_text(call, met.vector, "a vector"),
        )
        yield Report(
            call,
            f"{column} is {placed(program, met.column_shape, unit)} and {vector} is "
            f"{placed(program, met.vector_shape)}, so they broadcast to a square that pairs every entry with "
            "every other; drop the last axis with squeeze(-1)",
            [shape_evidence(met.column_shape, unit), shape_evidence(met.vector_shape)],
            squeeze_fix(program, call, met.column),
            cause=call,
        )


def _pairs_up(program: Program, met: ColumnMetVector) -> bool:
    """Whether the two run over the same things, so that entry i belongs with entry i."""
    *rows, unit = met.column_shape.axes
    axes, op = met.vector_shape.axes, met.at.op
    if axes[-1].size == 0:
        return False  # a placeholder, with no entries to pair
    source = unwrapped(met.vector, tensor_uses.CONVERSIONS)
    if axes[-1].role is Role.FEATURE or roles.PARAMETER in source.types:
        return False
    if source.op in (ops.ARANGE, ops.LINSPACE) and op != ops.SUB:
        return False
    if [each.size for each in rows] == [each.size for each in axes]:
        return len(axes) == 1 or unit.role is Role.FEATURE
    if len(axes) > 1 or (rows and (rows[0].size == 1 or differ(rows[0].size, axes[0].size))):
        return False
    if axes[0].counts_examples:
        return (
            unit.role in (Role.FEATURE, Role.KEPT)
            or not rows
            or rows[0].role is Role.BATCH
            or not isinstance(rows[0].size, int)
        )
    if isinstance(axes[0].size, int) and rows and rows[0].is_batch:
        return False
    # The lengths are unknown, so only what is done with the two can show that they belong together.
    is_score = unit.role is Role.FEATURE
    return source.op not in (ops.ARANGE, ops.LINSPACE) and (
        (is_score and op in _DIFFERENCES) or ((is_score or op in _DIFFERENCES) and _is_totalled(program, met))
    )


def _is_totalled(program: Program, met: ColumnMetVector) -> bool:
    uses = list(tensor_uses.uses_of(program, met.at))
    return any(map(tensor_uses.totals, uses)) and not any(map(tensor_uses.minds_axes, uses))


def _wants_all_pairs(program: Program, met: ColumnMetVector) -> bool:
    unit = met.column_shape.axes[-1]
    if tensor_uses.root_of(met.column) is tensor_uses.root_of(met.vector):
        return True
    if unit.role is Role.FEATURE:
        return False
    node = operand_node(met.at, met.column)
    on_the_spot = node is not None and unit.at is not None and unit.at.node in nodes_in((node,))
    if unit.role is Role.ADDED:
        return on_the_spot or not _is_totalled(program, met)
    return any(
        tensor_uses.minds_axes(use)
        or (on_the_spot and use.op in tensor_uses.PRODUCTS)
        or _meets_a_product(use)
        for use in tensor_uses.uses_of(program, met.at)
    )


def _meets_a_product(call: Call) -> bool:
    """As the squared norms meet `2 * a @ b.T` in a table of distances."""
    operands = call.args if call.op in (ops.ADD, ops.SUB, ops.MUL, ops.DIV) else ()
    factors = (
        factor for each in operands if not _is_narrow(each) for factor in operands_through(each, (ops.MUL,))
    )
    return any(each.op in tensor_uses.PRODUCTS and not _is_narrow(each) for each in factors)


def _is_narrow(value: Value) -> bool:
    return value.shape is not None and (value.shape.rank == 1 or value.shape.sizes[-1:] == (1,))
