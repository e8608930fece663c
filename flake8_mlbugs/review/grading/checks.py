"""The checks of tier 1, and what each costs."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from flake8_mlbugs.files.document import Document, Span, syntax_problem
from flake8_mlbugs.files.reading import is_notebook
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.grading.names import Names
from flake8_mlbugs.review.grading.required import CallIndex
from flake8_mlbugs.review.grading.submission import Piece, Submission
from flake8_mlbugs.review.grading.task import Task, alternatives
from flake8_mlbugs.review.outline import Outline, is_under
from flake8_mlbugs.review.places import line_label

FULL_SCORE = 100
ERROR_COST = 25
WARNING_COST = 10
FORBIDDEN_COST = 25
RETURN_TYPE_COST = 5
MAX_RETURN_TYPES_COST = 20
OBJECTIVE_COST = 30


@dataclass(frozen=True)
class Fault:
    """One thing to put right. `span` is None for what is missing from the whole file."""

    message: str
    span: Span | None = None

    def sentence(self, submitted: str) -> str:
        """With its place, which names the file if that is not the `submitted` one."""
        if not self.span:
            return self.message
        module = os.path.relpath(self.span.path, os.path.dirname(submitted))
        return (
            f"{line_label(self.span)}{'' if self.span.path == submitted else f' of {module}'}: {self.message}"
        )


@dataclass(frozen=True)
class Check:
    """One demand of the task. `penalty` is what it takes from the score."""

    name: str
    passed: bool
    penalty: int = 0
    faults: tuple[Fault, ...] = ()


def failed_syntax(*faults: Fault) -> Check:
    return Check("syntax", False, FULL_SCORE, faults)


def syntax(submission: Submission) -> Check:
    faults = [Fault(each) for each in submission.unread]
    for document in submission.documents:
        problems = document.problems or _compiler_problems(document)
        faults += (Fault(text.partition("checked: ")[2] or text, span) for span, text in problems)
        if document.tree is None and not problems:
            name = "the file" if document is submission.documents[0] else os.path.basename(document.path)
            faults.append(Fault(f"{name} is too long or too deeply nested to be graded"))
    tree = submission.documents[0].tree
    if not faults and tree and all(map(_is_literal, tree.body)):
        faults.append(Fault("the file holds no code"))
    return failed_syntax(*faults) if faults else Check("syntax", True)


def _is_literal(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _compiler_problems(document: Document) -> Sequence[tuple[Span, str]]:
    """The parser lets a `return` outside a function through, a common slip of indentation."""
    if document.tree is None or is_notebook(document.path):
        return ()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(document.tree, "<submission>", "exec", dont_inherit=True)  # never executed
    except SyntaxError as error:
        return [syntax_problem(error, document.path, None, document.source)]
    return ()


def task_checks(task: Task, submission: Submission) -> Iterator[Check]:
    """Only the checks that the task asks for."""
    pieces = submission.pieces
    if task.required_calls:
        yield _required_calls(task.required_calls, pieces[0])
    if task.forbidden_builtins:
        yield _ban("forbidden-builtins", "the built-in", pieces, partial(_builtin_uses, task))
    if task.forbidden_imports:
        yield _ban("forbidden-imports", "importing", pieces, partial(_import_uses, task))
    if task.require_return_types:
        yield _return_types(pieces)


def ml_bugs(findings: Sequence[Diagnostic]) -> Check:
    """Errors fail it; warnings only cost points. The tool's own failure is not the student's."""
    bugs = [each for each in findings if each.code != "MLB900"]
    errors = sum(each.severity == "error" for each in bugs)
    penalty = ERROR_COST * errors + WARNING_COST * (len(bugs) - errors)
    faults = tuple(Fault(f"{each.code} {each.message}", each.span) for each in bugs)
    return Check("ml-bugs", not errors, penalty, faults)


def _required_calls(entries: Sequence[str], piece: Piece) -> Check:
    """Only the submitted file can earn these: a module beside it may be anyone's."""
    index = CallIndex(piece.names, piece.names.dead)
    missing = [names for names in map(alternatives, entries) if not any(map(index.has, names))]
    written = CallIndex(piece.names) if missing else index
    faults = tuple(
        Fault(
            f"the task requires a call to {' or '.join(names)}"
            + ("; the one that is written can never run" if any(map(written.has, names)) else "")
        )
        for names in missing
    )
    return Check("required-calls", not missing, -(-FULL_SCORE * len(missing) // len(entries)), faults)


def _builtin_uses(task: Task, names: Names) -> Iterator[tuple[str, ast.AST]]:
    return ((name, node) for name, node in names.builtin_uses() if name in task.forbidden_builtins)


def _import_uses(task: Task, outline: Outline) -> Iterator[tuple[str, ast.AST]]:
    imports = outline.imports()
    for banned in task.forbidden_imports:
        uses = [each.node for each in imports if is_under(each.name, banned)]
        if not uses and "." in banned:  # `import torch` is enough to reach `torch.nn`
            uses = [
                node
                for node in outline.reads
                if any(f".{m}".endswith(f".{banned}") for m in outline.meanings(node))
            ]
        yield from ((banned, node) for node in uses)


def _ban(
    name: str, what: str, pieces: Sequence[Piece], uses: Callable[[Names], Iterator[tuple[str, ast.AST]]]
) -> Check:
    files = list(dict.fromkeys(piece.path for piece in pieces))
    by_line: dict[tuple[int, int, int, str], Span] = {}
    for piece in pieces:
        for banned, node in uses(piece.names):
            span = piece.locate(node)
            by_line.setdefault((files.index(piece.path), span.cell or 0, span.row, banned), span)
    faults = tuple(Fault(f"the task forbids {what} {key[-1]}", by_line[key]) for key in sorted(by_line))
    return Check(name, not faults, FORBIDDEN_COST * len({key[-1] for key in by_line}), faults)


def _return_types(pieces: Sequence[Piece]) -> Check:
    faults = tuple(
        Fault(f"{node.name}() has no return type; add `-> ...` before its colon", piece.locate(node))
        for piece in pieces
        if piece.is_file
        for node in piece.names.functions
        if node.returns is None and node.name != "__init__"
    )
    return Check(
        "return-types", not faults, min(RETURN_TYPE_COST * len(faults), MAX_RETURN_TYPES_COST), faults
    )
