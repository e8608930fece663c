"""Finds, by syntax alone, the losses of a program and the models whose output goes to cross-entropy."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from benchmarks.mutation.program import Program, called, calls_in

text = ast.unparse
_NO_CLASSIFIER = "(?i)generator|encoder|layer|block|skip"


def loss_calls(program: Program, cls: str, function: str) -> Iterator[ast.Call]:
    """Calls of the function, and of variables that are only ever given the class."""
    if not program.has("torch") or not program.has(f"{cls}|{function}"):
        return
    given: dict[str, set[str]] = {}
    for scope in program.scopes:
        for node in scope:
            if isinstance(node, ast.Assign):
                made = re.sub(r"\.(to|cuda)\(.*\)$", "", text(node.value))
                given.setdefault(text(node.targets[0]), set()).add(made.partition("(")[0].rpartition(".")[2])
    for scope in program.scopes:
        for call in calls_in(scope, ".+"):
            if len(call.args) == 2 and (called(call) == function or given.get(text(call.func)) == {cls}):
                yield call


def uses_cross_entropy(program: Program) -> bool:
    """With no sign of a loss that takes probabilities or their logarithms."""
    return not program.has("nll_loss|NLLLoss|BCELoss") and any(
        loss_calls(program, "CrossEntropyLoss", "cross_entropy")
    )


def _builders(program: Program, cls: ast.ClassDef) -> list[str]:
    """The class, and the functions of its file that return one."""
    names = [cls.name]
    for node in program.tree.body:
        if isinstance(node, ast.FunctionDef) and re.search(rf"(return|=) ({'|'.join(names)})\(", text(node)):
            names += [node.name] if isinstance(node.body[-1], ast.Return) else []
    return names


def _is_trained(program: Program, cls: ast.ClassDef) -> bool:
    """By a loss method of its own, or by a file that builds it and has no class of that name itself."""
    if re.search(r"(?s)def loss\(.*(CrossEntropyLoss|cross_entropy)", text(cls)):
        return True
    built = rf"(?<!class )(?<!def )\b({'|'.join(_builders(program, cls))})\("
    return any(
        each.has(built)
        and (each is program or not each.has(rf"class {cls.name}\("))
        and uses_cross_entropy(each)
        for each in program.project
    )


def returned_scores(program: Program) -> Iterator[ast.expr]:
    """The one tensor that `forward` returns, in each trained module that no other class of its file holds."""
    classes = [each for each in program.tree.body if isinstance(each, ast.ClassDef)]
    for cls in classes:
        forward = next((each for each in cls.body if getattr(each, "name", "") == "forward"), None)
        if forward is None or re.search("(?i)softmax|sigmoid|loss|criterion", text(forward)):
            continue
        returned = [each.value for each in ast.walk(forward) if isinstance(each, ast.Return)]
        is_part = re.search(_NO_CLASSIFIER, cls.name) or any(
            re.search(rf"\b{cls.name}\b", text(each)) for each in classes if each is not cls
        )
        has_head = re.search(r"Linear\(|Readout|[cC]lassifier", text(cls))
        if len(returned) == 1 and isinstance(returned[0], ast.Name | ast.Call) and has_head and not is_part:
            if _is_trained(program, cls):
                yield returned[0]


def last_linear_layers(program: Program) -> Iterator[ast.expr]:
    """The `Linear` that ends a `Sequential` which is the whole model."""
    for call, scope in program.calls("Sequential"):
        is_model = any(
            isinstance(each, ast.Assign) and re.match(rf"(model|net) = {re.escape(text(call))}", text(each))
            for each in scope
        )
        if (
            is_model
            and call.args
            and called(call.args[-1]).endswith("Linear")
            and uses_cross_entropy(program)
        ):
            yield call.args[-1]
