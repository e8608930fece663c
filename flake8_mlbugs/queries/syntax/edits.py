"""Builds the edits of fixes. Each gives None where the source is not in the plain form that it needs."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.findings import Edit, Fix
from flake8_mlbugs.queries.syntax.statements import statement_run_with
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.syntax import nodes_in

_PRIMARIES = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)


def _statements_by_row(tree: ast.Module) -> dict[int, list[ast.stmt]]:
    rows: dict[int, list[ast.stmt]] = {}
    blocks: list[list[ast.stmt]] = [tree.body]
    for block in blocks:
        for node in statements_in(block):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                blocks.append(node.body)
            elif isinstance(node, ast.stmt) and not hasattr(node, "body") and not hasattr(node, "cases"):
                for row in range(node.lineno, (node.end_lineno or 0) + 1):
                    rows.setdefault(row, []).append(node)
    return rows


def own_line_statement(at: Site) -> ast.stmt | None:
    """The simple statement around a site, if it has its lines to itself."""
    module = at.module
    assert module.tree
    rows = module.memo(_statements_by_row, module.tree)
    found = rows.get(at.line, [])
    if len(found) != 1 or len(rows[found[0].end_lineno or 0]) != 1:
        return None
    return None if module.lines[found[0].lineno - 1][: found[0].col_offset].strip() else found[0]


def may_stop_early(loop: Site) -> bool:
    """Whether the site is a `for` whose body has a `break` or a `return`."""
    node = loop.node
    return isinstance(node, ast.For) and any(
        isinstance(each, (ast.Break, ast.Return)) for each in statements_in(node.body)
    )


def last_exit(loop: Site) -> Site | None:
    """The `break` or `return` that ends the body of a `for`, so that it has no second round."""
    node = loop.node
    if not isinstance(node, ast.For) or not isinstance(node.body[-1], (ast.Break, ast.Return)):
        return None
    goes_on = any(isinstance(each, ast.Continue) for each in statements_in(node.body))
    return None if goes_on else loop.on(node.body[-1])


def insert_line(at: Site, code: str, *, after: bool = False) -> Edit | None:
    """A new statement before or after the one that holds `at`, indented like it."""
    statement = own_line_statement(at)
    if statement is None or statement is not statement_run_with(at):
        return None
    if after and isinstance(statement, (ast.Return, ast.Raise)):
        return None
    lines = at.module.lines
    indent = lines[statement.lineno - 1][: statement.col_offset]
    if not after:
        return Edit(statement.lineno, 1, statement.lineno, 1, f"{indent}{code}\n")
    row = statement.end_lineno or statement.lineno
    end = len(lines[row - 1]) + 1
    return Edit(row, end, row, end, f"\n{indent}{code}")


def replace(at: Site, node: ast.AST | None, code: str) -> Edit | None:
    """Replace an expression of the site's module."""
    return Edit(*at.module.span(node), code) if node else None


def source_of(at: Site, node: ast.AST) -> str:
    """An expression exactly as it was written."""
    row, column, end_row, end_column = at.module.span(node)
    lines = at.module.lines[row - 1 : end_row]
    lines[-1] = lines[-1][: end_column - 1]
    lines[0] = lines[0][column - 1 :]
    return "\n".join(lines)


def make_fix(message: str, *edits: Edit | None, safe: bool = False) -> Fix | None:
    """A fix, if every edit could be built."""
    built = tuple(edit for edit in edits if edit)
    return Fix(message, built, safe) if built and len(built) == len(edits) else None


def operand(at: Site, node: ast.AST) -> str:
    """An expression as it was written, in brackets if an operator beside it could take it apart."""
    source = source_of(at, node)
    return source if isinstance(node, _PRIMARIES) or source.isalnum() else f"({source})"


def swap(at: Site, one: ast.expr | None, other: ast.expr | None) -> tuple[Edit | None, Edit | None]:
    if not one or not other or not {ast.Starred, ast.NamedExpr}.isdisjoint((type(one), type(other))):
        return None, None
    return replace(at, one, source_of(at, other)), replace(at, other, source_of(at, one))


def wrap(at: Site, node: ast.AST, function: str) -> Edit | None:
    """Pass an expression through a function."""
    source = source_of(at, node)
    may_be_bare = isinstance(node, ast.Tuple) and source != ast.unparse(node)
    return replace(at, node, f"{function}(({source}))" if may_be_bare else f"{function}({source})")


def rename_callee(at: Site, name: str) -> Edit | None:
    """Call another member of the same owner."""
    func = getattr(at.node, "func", None)
    if not isinstance(func, ast.Attribute):
        return None
    return replace(at, func, source_of(at, func).removesuffix(func.attr) + name)


def add_argument(at: Site, code: str) -> Edit | None:
    """One more argument, at the end of a call."""
    node = at.node
    if not isinstance(node, ast.Call):
        return None
    given: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
    *_, row, column = at.module.span(node)
    if not given:
        return Edit(row, column - 1, row, column - 1, code)
    *_, last_row, last_column = max(map(at.module.span, given))
    after = "\n".join(at.module.lines[last_row - 1 : row])[last_column - 1 :]
    # Brackets of the last argument's own lie outside its span; a lone generator's are the call's.
    closing = len(after) - len(at.module.lines[row - 1]) + column - 1
    if (last_row, last_column) == (row, column) or after[:closing].count(")") != 1:
        return None
    return Edit(last_row, last_column, last_row, last_column, f", {code}")


def set_argument(call: Call, name: str, code: str) -> Edit | None:
    """Replace a literal, or add the keyword. A variable or `**options` is the user's to change."""
    if call[name] is None:
        return add_argument(call, f"{name}={code}")
    given = call.node_of(name)
    return replace(call, given, code) if isinstance(given, ast.Constant) else None


def assign_result(at: Site, target: str) -> Edit | None:
    """Put `target = ` before a statement that is just the site's expression."""
    statement = statement_run_with(at)
    if not isinstance(statement, ast.Expr) or statement.value is not at.node:
        return None
    return replace(at, statement, f"{target} = {source_of(at, statement)}")


def insert_above_loop(loop: Site, code: str) -> Edit | None:
    node = loop.node
    if not isinstance(node, ast.For):
        return None
    indent = loop.module.lines[node.lineno - 1][: node.col_offset]
    return Edit(node.lineno, 1, node.lineno, 1, f"{indent}{code}\n")


def enclose_loop(loop: Site, manager: str) -> Edit | None:
    """Put a `for` statement into a `with` block."""
    node, module = loop.node, loop.module
    if not isinstance(node, ast.For):
        return None
    for each in nodes_in((node,)):
        # Indenting would change the text of a string that spans lines; a pause would leak the setting.
        is_long_text = isinstance(each, (ast.Constant, ast.JoinedStr)) and each.end_lineno != each.lineno
        if is_long_text or isinstance(each, (ast.Yield, ast.YieldFrom, ast.Await)):
            return None
    lines = module.lines[node.lineno - 1 : node.end_lineno]
    indent = lines[0][: node.col_offset]
    step = module.lines[node.body[0].lineno - 1][len(indent) : node.body[0].col_offset]
    if not step.isspace():
        return None
    body = "\n".join(step + line if line.strip() else line for line in lines)
    return Edit(node.lineno, 1, node.end_lineno or 0, len(lines[-1]) + 1, f"{indent}with {manager}:\n{body}")
