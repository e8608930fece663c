"""Rewrites that keep a program's meaning. Each changes a syntax tree in place."""

import ast

PARAMETERS = {
    "DataLoader": ["dataset", "batch_size"],
    "Dropout": ["p"],
    "Linear": ["in_features", "out_features"],
    "SGD": ["params", "lr"],
    "Softmax": ["dim"],
    "binary_cross_entropy": ["input", "target"],
    "binary_cross_entropy_with_logits": ["input", "target"],
    "cross_entropy": ["input", "target"],
    "fit": ["X", "y"],
    "fit_transform": ["X", "y"],
    "mse_loss": ["input", "target"],
    "score": ["X", "y"],
    "softmax": ["input", "dim"],
    "squeeze": ["dim"],
    "transform": ["X"],
}


def _names(nodes, context):
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {name.id for name in found if isinstance(name.ctx, context)}


def variables(tree):
    return sorted(_names([tree], ast.Store))


def rename(tree, new_names):
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = new_names.get(node.id, node.id)


def alias_imports(tree):
    """Give each top-level import a meaningless name, unless the file binds that name in another way too."""
    bound = bound_names(tree)
    strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    new_names = {}
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                name = alias.asname or alias.name
                if bound.count(name) == 1 and name not in {"*", "annotations", *strings}:
                    alias.asname = new_names[name] = f"alias{len(new_names)}"
    rename(tree, new_names)


def bound_names(tree):
    """A name is listed once for each binding."""
    return [name for node in ast.walk(tree) for name in _bound_by(node)]


def _bound_by(node):
    match node:
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name(ctx=ast.Store()):
            yield node.id
        case ast.arg():
            yield node.arg
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name


def pass_by_keyword(tree):
    """In reverse order, so that a keyword cannot be taken for the positional argument in its place."""
    for call in ast.walk(tree):
        if isinstance(call, ast.Call):
            name = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
            if name in PARAMETERS:
                pairs = zip(PARAMETERS[name][: len(call.args)], call.args, strict=True)
                call.keywords += [ast.keyword(*pair) for pair in pairs][::-1]
                call.args = []


def movable_runs(tree):
    """Every (block, start, stop) of consecutive statements that holds no import."""
    blocks = [node.body for node in ast.walk(tree) if isinstance(node, ast.Module | ast.For | ast.With)]
    return [
        (block, start, stop)
        for block in blocks
        for start in range(len(block))
        for stop in range(start + 1, len(block) + 1)
        if not isinstance(block[start], ast.Import | ast.ImportFrom)
    ]


def move_into_helper(tree, run, module=None):
    """Replace a run by a call. Returns the other files of the project: none, or the new `module`.

    The script must be as parsed, and must not read a variable above its first assignment.
    """
    block, start, stop = run
    moved = block[start:stop]
    stores = (
        node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    earlier = {name.id for name in stores if name.lineno < moved[0].lineno}
    inputs = ", ".join(sorted(_names(moved, ast.Load) & earlier))
    outputs = ", ".join(sorted(_names(moved, ast.Store)))
    (helper,) = ast.parse(f"def helper({inputs}): return {outputs}").body
    helper.body[:0] = moved
    block[start:stop] = ast.parse(f"{outputs + ' = ' if outputs else ''}helper({inputs})").body
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    if module is None:
        tree.body.insert(len(imports), helper)
        return {}
    tree.body[:0] = ast.parse(f"from {module} import helper").body
    return {f"{module}.py": ast.unparse(ast.Module([*imports, helper], []))}
