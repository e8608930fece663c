"""Fixes of what autograd records."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from flake8_mlbugs.core.flow.notes import Appended, AttributeSet, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import Attribute, Const, External, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    READY_MADE,
    Backward,
    Forward,
    ModeSet,
    ParametersGiven,
    SequenceRead,
)
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.autograd.cuts import asks_for_gradient
from flake8_mlbugs.queries.autograd.gradients import Gradients, Link
from flake8_mlbugs.queries.fixes.runs import runs_of
from flake8_mlbugs.queries.modes.evaluation import GRADIENT_OPS
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax import statements as syntax
from flake8_mlbugs.queries.training.networks import covers, is_fully_known, trained_forwards
from flake8_mlbugs.source.syntax import nodes_in

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_VIEWS = frozenset(
    {
        ops.GETITEM,
        ops.ELEMENT,
        ops.UNPACK,
        ops.RESHAPE,
        ops.RESHAPE_AS,
        ops.FLATTEN,
        ops.SQUEEZE,
        ops.UNSQUEEZE,
    }
    | {ops.TRANSPOSE, ops.PERMUTE, ops.EXPAND}
)
_KEEP_SHAPE_AND_TYPE = frozenset(
    {
        ops.ADD,
        ops.SUB,
        ops.MUL,
        ops.DIV,
        ops.POW,
        ops.NEG,
        ops.ABS,
        ops.EXP,
        ops.LOG,
        ops.SQRT,
        ops.ROUND,
        ops.CLAMP,
        ops.POINTWISE,
    }
    | {
        ops.SOFTMAX,
        ops.LOG_SOFTMAX,
        ops.SIGMOID,
        ops.TANH,
        ops.RELU,
        ops.ACTIVATION,
        ops.DROPOUT,
        ops.NORMALIZE,
        ops.TO,
    }
    | {ops.MASKED_FILL, ops.TRIANGLE, ops.REORDER}
)
_END_THE_GRAPH = COMPARISONS | {
    ops.ITEM,
    ops.TOLIST,
    ops.DETACH,
    ops.DATA,
    ops.NUMPY,
    ops.ARGMAX,
    ops.ARGMIN,
    ops.LEN,
}


def call_requires_grad(program: Program, note: AttributeSet, is_module: bool) -> Fix | None:
    """Only modules and leaf tensors take the call, and afterwards the stray attribute is gone."""
    at, owner = note.at, note.owner
    is_leaf = roles.PARAMETER in owner.types or owner.op == ops.PARAMETER or asks_for_gradient(owner)
    statement = edits.own_line_statement(at) if at.module is program.module else None
    match statement:
        case ast.Assign(targets=[ast.Attribute(value=written)], value=value) if is_module or is_leaf:
            text = edits.source_of(at, written)
        case _:
            return None
    for each in syntax.attributes_named(at.module, note.name):
        is_same = note.name != "requires_grad" or edits.source_of(at, each.value) == text
        if is_same and isinstance(each.ctx, ast.Load):
            return None
    if constant(note.value) is not True and _is_all_that_trains(program, owner):
        return None
    flag = edits.source_of(at, value)
    if not isinstance(constant(note.value), bool):
        flag = f"bool({flag})"
    call = f"{edits.operand(at, written)}.requires_grad_({flag})"
    return edits.make_fix("Call `requires_grad_`", edits.replace(at, statement, call))


def _is_all_that_trains(program: Program, owner: Value) -> bool:
    """With all of its parameters frozen, `backward()` raises."""
    if owner.origin and owner.op == ops.PARAMETER:
        owner = owner.origin.first
    return any(
        forwards and all(covers(owner, each.module) for each in forwards)
        for forwards in program.shared(trained_forwards).values()
    )


def names_for(at: Site, value: Value) -> list[ast.Name]:
    """Where the code that keeps a value names it."""
    kept = at.node.value if isinstance(at.node, ast.AugAssign) else at.node
    return [each for each in nodes_in((kept,)) if isinstance(each, ast.Name) and each.id in value.names]


def detach_loss(program: Program, at: Site, loss: Value, backward: Backward) -> Fix | None:
    """Safe where the backward pass has freed the graph, so that nothing could use it again."""
    uses = names_for(at, loss)
    if at.module is not program.module or len(uses) != 1 or not loss.origin:
        return None
    # A shared helper, or a branch, may also give a plain number.
    if any(not each.spans(loss.born) for each in at.invocations):
        return None
    if any(isinstance(each, Const) for each in loss.options()):
        return None
    if loss is not backward.loss and program.shared(Gradients).link(loss) is not Link.LIVE:
        return None
    made = backward.at
    frees = not backward.by_framework and len(made.inputs) == 1 and not made.open_keywords
    is_always = all(each in at.guards for each in made.guards)
    edit = edits.replace(at, uses[0], f"{uses[0].id}.detach()")
    return edits.make_fix("Detach the loss", edit, safe=frees and is_always)


def _is_kept_elsewhere(program: Program, value: Value) -> bool:
    """Whether an optimizer, object or collection holds it, which would not see a new value."""
    holders: list[AttributeSet | ItemSet | Appended] = [
        *program.events(AttributeSet),
        *program.events(ItemSet),
        *program.events(Appended),
    ]
    return any(each.value is value for each in holders) or any(
        value in nested_in(each.parameters) for each in program.events(ParametersGiven)
    )


def assign_tensor(program: Program, call: Call, subject: ast.AST | None) -> Fix | None:
    """The code after it runs with the old shape and type, and a parameter must stay the tensor that it is."""
    if not isinstance(subject, ast.Name) or call.module is not program.module:
        return None
    if call.op not in _KEEP_SHAPE_AND_TYPE or any(isinstance(each, External) for each in call.inputs):
        return None
    if not syntax.may_assign(call, subject.id) or not syntax.is_seen_later(call, subject.id):
        return None
    for run in runs_of(program, call):
        value, result = run.first, run.result
        if roles.PARAMETER in value.types or value.op == ops.PARAMETER or asks_for_gradient(value):
            return None
        if result and result.shape and value.shape and result.shape.sizes != value.shape.sizes:
            return None
        if _is_kept_elsewhere(program, value):
            return None
    if any(syntax.dotted(each.value) == subject.id for each in syntax.attributes_named(call.module, "grad")):
        return None
    return edits.make_fix("Assign the result", edits.assign_result(call, subject.id))


def compute_out_of_place(program: Program, at: Call, target: Value) -> Fix | None:
    """Whatever else sees the tensor would lose the change: its base, a holder, or a caller."""
    node = at.node
    if at.module is not program.module or not isinstance(node, ast.AugAssign):
        return None
    if not isinstance(node.target, ast.Name) or type(node.op) not in _OPERATORS:
        return None
    name = node.target.id
    if target.op in _VIEWS or _is_kept_elsewhere(program, target) or not syntax.is_seen_later(at, name):
        return None
    if at.invocations and not at.invocations[0].spans(target.born):
        if isinstance(at.invocations[0].result, Const):
            return None
    code = f"{name} = {name} {_OPERATORS[type(node.op)]} {edits.operand(at, node.value)}"
    return edits.make_fix("Assign a new tensor", edits.replace(at, node, code))


def turn_gradients_off(program: Program, loop: Loop) -> Fix | None:
    """Safe where all the code that meets the loop's graphs is in sight."""
    if loop.at.module is not program.module or not (manager := syntax.spelling_of(loop.at, "torch.no_grad")):
        return None
    runs = [each for each in program.events(Loop) if each.at.node is loop.at.node]

    def is_inside(at: Site) -> bool:
        return any(map(at.inside, runs))

    forwards = [each for each in program.events(Forward) if is_inside(each.at)]

    outputs = {each.result for each in forwards}
    without_graph: set[Value] = set()

    def has_graph(at: Site, *values: Value) -> bool:
        if at.born <= runs[0].born:
            return False
        walked = set()
        for each in ancestors(
            Tuple(values), lambda each: () if each in without_graph else _graph_inputs(each)
        ):
            if each in outputs:
                return True
            walked.add(each)
        without_graph.update(walked)
        return False

    differentiated: list[tuple[Site, Value]] = [(each.at, each.loss) for each in program.events(Backward)]
    differentiated += [(each, each.first) for each in program.calls(*GRADIENT_OPS)]
    if any(is_inside(at) or has_graph(at, value) for at, value in differentiated):
        return None
    unseen = [each for each in program.events(Unseen) if is_inside(each.at)]
    outside = [each for each in unseen if FORWARD not in each.at.ambient]
    if any(each.reaches(forward.module) for each in outside for forward in forwards):
        return None  # it may be an attack, which takes gradients
    entries = {each.at.invocations[-1] for each in runs if each.at.entry.function and each.at.invocations}
    is_handed_on = (
        any(has_graph(each.at, *each.at.inputs) for each in program.events(Unseen))
        or any(has_graph(each.at, each.value) for each in program.events(AttributeSet) if is_inside(each.at))
        or any(each.result is None or has_graph(forwards[0].at, each.result) for each in entries)
        or not all(map(_is_given_plain_values, unseen))
        or any(_is_made_in(runs, value) for at, value in differentiated if at.born > runs[0].born)
        or any(each.training for each in program.events(ModeSet) if is_inside(each.at))
    )
    # Without gradients, attention layers take a faster path whose results differ.
    attends = any(is_inside(each.at) and each.at.op != ops.RNN for each in program.events(SequenceRead))
    safe = not is_handed_on and not attends and all(_is_plain_network(each.module) for each in forwards)
    edit = edits.enclose_loop(loop.at, f"{manager}()")
    return edits.make_fix("Wrap the loop in torch.no_grad()", edit, safe=safe)


def _is_given_plain_values(unseen: Unseen) -> bool:
    """As a logger or a progress bar is. Code that gets a tensor may differentiate with respect to it."""
    given = (each for value in unseen.at.inputs[unseen.at.is_method :] for each in nested_in(value))
    return all(isinstance(each, Const) or "".join(each.types[:1]).startswith("builtins.") for each in given)


def _is_made_in(loops: list[Loop], value: Value) -> bool:
    return any(loop.spans(each.born) for each in ancestors(value, _graph_inputs) for loop in loops)


def _graph_inputs(value: Value) -> Iterable[Value]:
    is_size = isinstance(value, Attribute) and value.name == "shape"
    return () if is_size or value.op in _END_THE_GRAPH else inputs_of(value)


def _is_plain_network(module: Value) -> bool:
    """A network out of sight may take gradients in its own `forward`."""
    return is_fully_known(module) and READY_MADE not in module.types
