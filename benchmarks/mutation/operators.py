"""The kinds of bug. Each looks for sites by syntax alone, with conditions that make the edit a real bug."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.mutation.classifiers import last_linear_layers, loss_calls, returned_scores
from benchmarks.mutation.program import Change, Program, called, calls_in, change, receiver, statements_in

Operator = Callable[[Program], Iterator[Change]]
text = ast.unparse


class Kind(NamedTuple):
    name: str
    codes: tuple[str, ...]
    """A new finding with one of these codes finds the mutant."""
    sites: Operator


KINDS: list[Kind] = []


def kind(*codes: str) -> Callable[[Operator], Operator]:
    def register(operator: Operator) -> Operator:
        KINDS.append(Kind(operator.__name__.replace("_", "-"), codes, operator))
        return operator

    return register


def _updates(program: Program) -> Iterator[tuple[ast.Call, ast.Call, ast.Call]]:
    """zero_grad, backward and step, where an optimizer is cleared and stepped once in its function."""
    for scope in program.scopes if program.has(r"\.backward\(") else ():
        clears, backwards = statements_in(scope, "zero_grad"), statements_in(scope, "backward")
        for clear in clears:
            steps = [each for each in statements_in(scope, "step") if receiver(each) == receiver(clear)]
            same = [
                each
                for each in clears
                if receiver(each) == receiver(clear) or "opt" not in receiver(each).lower()
            ]
            if len(steps) == len(same) == 1:
                between = [each for each in backwards if clear.lineno < each.lineno < steps[0].lineno]
                if len(between) == 1:
                    yield clear, between[0], steps[0]


@kind("MLB001")
def delete_zero_grad(program: Program) -> Iterator[Change]:
    return (change((clear, "pass")) for clear, _, _ in _updates(program))


@kind("MLB002", "MLB003")
def clear_after_backward(program: Program) -> Iterator[Change]:
    for clear, backward, _ in _updates(program):
        yield change((clear, "pass"), (backward, f"{text(backward)}; {text(clear)}"))


@kind("MLB003")
def delete_backward(program: Program) -> Iterator[Change]:
    return (change((backward, "pass")) for _, backward, _ in _updates(program))


@kind("MLB004")
def delete_step(program: Program) -> Iterator[Change]:
    return (change((step, "pass")) for _, _, step in _updates(program))


@kind("MLB048")
def step_not_called(program: Program) -> Iterator[Change]:
    return (change((step, text(step.func))) for _, _, step in _updates(program))


@kind("MLB005")
def clip_before_backward(program: Program) -> Iterator[Change]:
    for clip, scope in program.calls("clip_grad_(norm|value)_?"):
        earlier = [each for each in statements_in(scope, "backward") if 0 < clip.lineno - each.lineno < 8]
        if len(earlier) == 1 and clip in statements_in(scope, ".*"):
            yield change((clip, "pass"), (earlier[0], f"{text(clip)}; {text(earlier[0])}"))


def _only_mode_switch(program: Program, name: str, other: str) -> Iterator[Change]:
    for scope in program.scopes if program.has(r"\.backward\(") else ():
        for call in statements_in(scope, name):
            module = re.escape(receiver(call))
            once = len(re.findall(rf"\b{module}\.{name}\(", program.code)) == 1
            if module and once and not call.args and program.has(rf"\b{module}\.{other}\(\)"):
                yield change((call, "pass"))


@kind("MLB040")
def delete_eval(program: Program) -> Iterator[Change]:
    return _only_mode_switch(program, "eval", "train")


@kind("MLB041")
def delete_train(program: Program) -> Iterator[Change]:
    return _only_mode_switch(program, "train", "eval")


@kind("MLB042")
def delete_no_grad(program: Program) -> Iterator[Change]:
    for call, scope in program.calls("no_grad"):
        blocks = [n for n in scope if isinstance(n, ast.With) and n.items[0].context_expr is call]
        around_a_loop = blocks and any(isinstance(each, ast.For) for each in blocks[0].body)
        if around_a_loop and len(calls_in(scope, "no_grad")) == 1 and statements_in(scope, "eval"):
            yield change((call, "memoryview(b'')"))


@kind("MLB020")
def softmax_before_loss(program: Program) -> Iterator[Change]:
    for call in loss_calls(program, "CrossEntropyLoss", "cross_entropy"):
        yield change((call.args[0], f"({text(call.args[0])}).softmax(dim=1)"))


@kind("MLB020")
def softmax_in_model(program: Program) -> Iterator[Change]:
    for scores in returned_scores(program) if program.has("def forward") else ():
        yield change((scores, f"({text(scores)}).softmax(dim=-1)"))
    for layer in last_linear_layers(program):
        yield change((layer, f"{text(layer)}, {receiver(layer)}.Softmax(dim=-1)"))


@kind("MLB024")
def softmax_for_log_softmax(program: Program) -> Iterator[Change]:
    for call, _ in program.calls("log_softmax|LogSoftmax") if program.has("nll_loss|NLLLoss") else ():
        yield change((call.func, text(call.func).replace("log_s", "s").replace("LogS", "S")))


@kind("MLB022", "MLB023")
def swap_bce(program: Program) -> Iterator[Change]:
    for call, _ in program.calls("BCE(WithLogits)?Loss"):
        other = "BCELoss" if "Logits" in called(call) else "BCEWithLogitsLoss"
        if not call.args and not call.keywords and receiver(call):
            yield change((call.func, f"{receiver(call)}.{other}"))


@kind("MLB030")
def detach_prediction(program: Program) -> Iterator[Change]:
    for scope in program.scopes if program.has(r"\.backward\(") else ():
        trained = {receiver(each) for each in statements_in(scope, "backward")}
        for node in scope:
            if (
                isinstance(node, ast.Assign)
                and text(node.targets[0]) in trained
                and isinstance(call := node.value, ast.Call)
            ):
                if len(call.args) == 2 and re.search("(?i)loss|criterion|entropy", called(call)):
                    yield change((call.args[0], f"({text(call.args[0])}).detach()"))


@kind("MLB034")
def drop_item(program: Program) -> Iterator[Change]:
    for call, scope in program.calls("item"):
        sums = [
            n
            for n in scope
            if isinstance(n, ast.AugAssign) and call in (n.value, getattr(n.value, "left", None))
        ]
        if sums and receiver(call) in {receiver(each) for each in statements_in(scope, "backward")}:
            yield change((call, receiver(call)))


@kind("MLB010", "MLB011")
def drop_squeeze(program: Program) -> Iterator[Change]:
    if program.has(r"Linear\(.*, 1\)") and program.has(r"\.backward\("):
        for call, _ in program.calls("squeeze|view|flatten"):
            flat = called(call) != "view" or [*map(text, call.args)] == ["-1"]
            source = getattr(call.func, "value", None)
            if (
                flat
                and re.search("(?i)model|net|critic|value|q|disc", called(source))
                and "0" not in map(text, call.args)
            ):
                yield change((call, receiver(call)))


@kind("MLB043")
def drop_training_flag(program: Program) -> Iterator[Change]:
    for call, _ in program.calls("dropout"):
        kept = [each for each in call.keywords if text(each.value) != "self.training"]
        if len(kept) < len(call.keywords):
            yield change((call, text(ast.Call(call.func, call.args, kept))))


@kind("MLB044")
def plain_list_of_layers(program: Program) -> Iterator[Change]:
    for call, scope in program.calls("ModuleList"):
        if any(
            isinstance(n, ast.Assign) and n.value is call and text(n.targets[0]).startswith("self.")
            for n in scope
        ):
            yield change((call.func, "list"))


@kind("MLB046")
def delete_super_init(program: Program) -> Iterator[Change]:
    for cls in program.tree.body if program.has(r"import torch|from torch") else ():
        if isinstance(cls, ast.ClassDef) and [*map(text, cls.bases)] == ["nn.Module"]:
            yield from (change((call, "pass")) for call in statements_in([*ast.walk(cls)], "__init__"))


@kind("MLB066")
def delete_set_epoch(program: Program) -> Iterator[Change]:
    calls = [call for call, _ in program.calls("set_epoch")]
    if len(calls) == 1:
        yield change((calls[0], "pass"))


def _splits(program: Program) -> Iterator[tuple[ast.Assign, ast.Call, ast.Tuple]]:
    for call, scope in program.calls("train_test_split") if program.has("sklearn") else ():
        for node in scope:
            if (
                isinstance(node, ast.Assign)
                and node.value is call
                and isinstance(parts := node.targets[0], ast.Tuple)
            ):
                if len(parts.elts) == 4 and len(call.args) == 2 and "_" not in map(text, parts.elts):
                    yield node, call, parts


@kind("MLB050", "MLB053")
def fit_above_split(program: Program) -> Iterator[Change]:
    for statement, call, _ in _splits(program):
        if isinstance(rows := call.args[0], ast.Name) and program.has(r"\.fit\("):
            imports = "from sklearn.preprocessing import StandardScaler"
            scale = f"{rows.id} = StandardScaler().fit_transform({rows.id})"
            yield change((statement, f"{imports}; {scale}; {text(statement)}"))


@kind("MLB051")
def refit_on_test(program: Program) -> Iterator[Change]:
    for call, _ in program.calls("transform") if program.has("sklearn") else ():
        if len(call.args) == 1 and re.search("(?i)x_?test", text(call.args[0])):
            yield change((call.func, f"{receiver(call)}.fit_transform"))


@kind("MLB060")
def unpack_split_in_pairs(program: Program) -> Iterator[Change]:
    for _, _, parts in _splits(program):
        yield change((parts.elts[1], text(parts.elts[2])), (parts.elts[2], text(parts.elts[1])))


@kind("MLB104")
def reuse_key(program: Program) -> Iterator[Change]:
    for call, scope in program.calls("split") if program.has("jax") else ():
        targets = [n.targets[0] for n in scope if isinstance(n, ast.Assign) and n.value is call]
        if "random" not in receiver(call) or not targets or not isinstance(targets[0], ast.Tuple):
            continue
        uses = {
            arg.id: arg
            for later in reversed(calls_in(scope, ".+"))
            for arg in later.args[:1]
            if later.lineno > call.lineno
            and isinstance(arg, ast.Name)
            and arg.id in map(text, targets[0].elts)
        }
        if len(uses) > 1:
            first, second = sorted(uses.values(), key=lambda arg: (arg.lineno, arg.col_offset))[:2]
            yield change((second, first.id))


@kind("MLB201")
def flip_from_logits(program: Program) -> Iterator[Change]:
    for call, _ in program.calls(r"\w*[cC]rossentropy"):
        for keyword in call.keywords:
            if keyword.arg == "from_logits" and isinstance(keyword.value, ast.Constant):
                yield change((keyword.value, str(not keyword.value.value)))


@kind("MLB201", "MLB202")
def drop_last_activation(program: Program) -> Iterator[Change]:
    for call, _ in (
        program.calls("Dense") if program.has("_crossentropy") and not program.has("from_logits") else ()
    ):
        for keyword in call.keywords:
            if keyword.arg == "activation" and text(keyword.value) == "'softmax'":
                yield change((keyword.value, "None"))


@kind("MLB204")
def drop_training_true(program: Program) -> Iterator[Change]:
    for _, scope in program.calls("GradientTape"):
        for call in calls_in(scope, ".+"):
            kept = [each for each in call.keywords if text(each) != "training=True"]
            if len(kept) < len(call.keywords):
                yield change((call, text(ast.Call(call.func, call.args, kept))))
