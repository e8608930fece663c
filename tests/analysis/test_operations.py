"""An operation that is misspelt, or that nothing makes, matches no call, so its rule goes quiet."""

import ast
from pathlib import Path

import pytest

import flake8_mlbugs
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import ops
from flake8_mlbugs.loading import import_all

PACKAGE = Path(flake8_mlbugs.__file__).parent
CONSTANTS = {name: op for name, op in vars(ops).items() if name.isupper()}
MAKERS = ("core", "models", "shape_trace.py")
READERS = {"refine", "infers", "get"}
COLLECTIONS = {"frozenset", "set", "tuple", "list", "split", "dict.fromkeys"}


@pytest.fixture(scope="module")
def trees():
    """All but `source`, where an `op` is astroid's."""
    paths = [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py"))]
    return {path: ast.parse((PACKAGE / path).read_bytes()) for path in paths if path.parts[0] != "source"}


@pytest.fixture(scope="module")
def declared():
    """The operations of the registered models."""
    import_all("flake8_mlbugs.models")
    tables = (registry.SHIPPED.functions, registry.SHIPPED.methods, registry.SHIPPED.attributes)
    return {model.op for table in tables for models in table.values() for model in models}


def is_op(node):
    match node:
        case ast.Attribute(attr="op") | ast.Name(id="op"):
            return True
        case ast.Tuple(elts=parts) | ast.Set(elts=parts) | ast.BoolOp(values=parts):
            return any(map(is_op, parts))
    return False


def alternatives(node, named):
    """The expressions that a collection, a choice or a module's constant is made of."""
    match node:
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts) | ast.BoolOp(values=parts):
            pass
        case ast.Dict(keys=keys, values=values):
            parts = [key or value for key, value in zip(keys, values, strict=True)]
        case ast.Starred(value=part) | ast.GeneratorExp(elt=part) | ast.DictComp(key=part):
            parts = [part]
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            parts = [one, other]
        case ast.Call(func=ast.Attribute(value=part, attr="split"), args=[]):
            parts = [part]
        case ast.Call(func=function, args=[part, *_]) if ast.unparse(function) in COLLECTIONS:
            parts = [part]
        case ast.Name(id=name) if name in named:
            parts = [named[name]]
        case _:
            return [node]
    return [each for part in parts for each in alternatives(part, named)]


def compared_with(node):
    match node:
        case ast.Compare(left=ast.Constant(), ops=[ast.In() | ast.NotIn()], comparators=[ast.BoolOp()]):
            return []  # a search within the spelling: `"norm" in (value.op or "")`
        case ast.Compare(left=left, comparators=others) if any(map(is_op, [left, *others])):
            return [each for each in (left, *others) if not is_op(each)]
        case ast.Subscript(value=table, slice=key) if is_op(key):
            return [table]
        case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *_]) if is_op(key):
            return [table]
        case ast.Match(subject=subject, cases=cases) if is_op(subject):
            patterns = [each for case in cases for each in ast.walk(case.pattern)]
            return [each.value for each in patterns if isinstance(each, ast.MatchValue)]
    return []


def bare_strings(tree):
    """The lines of the strings that an operation is tested against. mypy allows these, as an Op is a str."""
    named = {}
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                named.setdefault(name, value)
    return [
        each.lineno
        for node in ast.walk(tree)
        for other in compared_with(node)
        for each in alternatives(other, named)
        if isinstance(each, ast.JoinedStr) or (isinstance(each, ast.Constant) and isinstance(each.value, str))
    ]


def constants_among(nodes):
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "ops"
    }


def handed_on(node):
    """What may become the operation of a call: an argument, what is stored in `op`, a table's values."""
    match node:
        case ast.Call(func=function, args=args, keywords=keywords):
            name = ast.unparse(function)
            if name.rpartition(".")[2] not in READERS and name not in COLLECTIONS:
                return [*args, *(each.value for each in keywords)]
        case ast.Assign(targets=targets, value=value) if any(map(is_op, targets)):
            return [value]
        case ast.Dict(values=values):
            return values
        case ast.FunctionDef(returns=returns) if returns and ast.unparse(returns).startswith("Op"):
            return [each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value]
    return []


def spelt_from_names(tree):
    """`call.op = Op(f"dataset_{name}")` makes one operation for each name that is modelled."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(
                [ast.Attribute(attr="op")], ast.Call(args=[ast.JoinedStr([ast.Constant(start), _])])
            ):
                yield from (start + name for _, name in registry.SHIPPED.methods)
                yield from (start + name.rpartition(".")[2] for name in registry.SHIPPED.functions)


@pytest.mark.parametrize(
    "code",
    [
        "call.op == 'add'",
        "one.op == other.op == 'add'",
        "call.op not in (ops.ADD, 'sub')",
        "SUMS = JOINS | frozenset({'add'})\ncall.op in SUMS",
        "SIGNS = {'add': 1}\nSIGNS.get(call.op)",
        "match call.op:\n case 'add': pass",
    ],
)
def test_a_bare_string_is_noticed(code):
    assert bare_strings(ast.parse(code))


def test_no_operation_is_tested_against_a_bare_string(trees):
    assert [f"{path}:{line}" for path, tree in trees.items() for line in bare_strings(tree)] == []


def test_each_constant_is_made(trees, declared):
    made = set(declared)
    for path, tree in trees.items():
        if path.parts[0] in MAKERS:
            given = [part for node in ast.walk(tree) for part in handed_on(node)]
            names = constants_among(each for part in given for each in alternatives(part, {}))
            made.update(map(CONSTANTS.get, names), spelt_from_names(tree))
    assert [name for name, op in CONSTANTS.items() if op not in made] == []


def test_each_constant_is_used(trees):
    used = constants_among(node for tree in trees.values() for node in ast.walk(tree))
    assert CONSTANTS.keys() - used == set()


def test_each_neutral_operation_in_the_registry_is_one_constant(declared):
    assert len(set(CONSTANTS.values())) == len(CONSTANTS)
    assert {op for op in declared | set(registry.SHIPPED.refiners) if "." not in op} <= set(
        CONSTANTS.values()
    )
