"""The shape of the package, where the import-linter contracts cannot state it."""

import ast
import graphlib
import importlib
import re
from collections import Counter

from helpers.fixtures import REPOSITORY

PACKAGE = REPOSITORY / "flake8_mlbugs"
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
DOORS = {
    *(f"queries.{each}" for each in ("program", "paths", "values", "training", "autograd", "modes")),
    *(f"queries.{each}" for each in ("rows", "tracing", "intent", "syntax", "fixes")),
    *(f"domain.{each}" for each in ("events", "ops", "roles", "tensors")),
}


def _run_time_nodes(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _run_time_nodes(child)


def tree_of(module):
    return ast.parse(FILES[module].read_text(encoding="utf-8"))


def imported(nodes):
    """Full names of modules."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for name in (f"{node.module}.{each.name}" for each in node.names):
                yield name if name.removeprefix("flake8_mlbugs.") in FILES else node.module


def ours(names):
    """The package's own modules among them, by their keys in FILES."""
    inner = (each.partition(".") for each in names)
    return {rest or "__init__" for package, _, rest in inner if package == "flake8_mlbugs"}


def test_rules_import_only_through_the_doors():
    assert len(DOORS) <= 15
    # A door may hand on a whole module, as `from queries.values import tensor_uses` does.
    exported = {
        f"{door}.{each.name}"
        for door in DOORS
        for node in ast.walk(tree_of(door))
        if isinstance(node, ast.ImportFrom)
        for each in node.names
    }
    # Or it names a subpackage in `__all__`, which is then loaded only with the rules that use it.
    exported |= {
        f"{door}.{name}"
        for door in DOORS
        for node in tree_of(door).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        for name in ast.literal_eval(node.value)
    }
    for module in FILES:
        if module.startswith("rules.") and module != "rules.base":
            own_family = ".".join(module.split(".")[:2]) + "._"
            names = set(imported(ast.walk(tree_of(module))))
            others = {each for each in ours(names) if not each.startswith(own_family)}
            assert others <= DOORS | exported | {"findings", "records", "rules.base"}, module
            assert "ast" not in names, module


def test_a_door_gives_what_its_deferred_imports_would():
    doors = [
        each for each, path in FILES.items() if path.name == "__init__.py" and each.startswith("queries.")
    ]
    for name in doors:
        door = importlib.import_module(f"flake8_mlbugs.{name}")
        for node in ast.walk(tree_of(name)):
            if isinstance(node, ast.ImportFrom):
                expected = {}
                exec(ast.unparse(node), expected)
                for each in (alias.asname or alias.name for alias in node.names):
                    assert getattr(door, each) is expected[each], (name, each)


def test_no_folder_outside_rules_has_over_25_files():
    sizes = Counter(path.parent for name, path in FILES.items() if not name.startswith("rules."))
    assert not {folder: size for folder, size in sizes.items() if size > 25}


def test_no_import_circle_outside_the_interpreter():
    """Imports inside functions count. Those for annotations alone do not."""

    def unit(module):
        return "core.run" if module.startswith("core.run.") else module

    graph = graphlib.TopologicalSorter()
    for module in FILES:
        needed = {unit(each) for each in ours(imported(_run_time_nodes(tree_of(module))))}
        graph.add(unit(module), *needed - {unit(module)})
    graph.prepare()


def test_the_analysis_reads_only_through_its_snapshot():
    """Any other read is in no `Reads`, and so leaves cached results stale."""
    analysis = ("index.", "core.", "domain.", "models.", "queries.", "rules.", "engine.")
    reading = {"listdir", "scandir", "exists", "lexists", "isfile", "isdir", "stat", "realpath", "getcwd"}
    reading |= {"read_text", "read_bytes", "iterdir", "rglob", "find_spec", "environ", "getenv"}
    suspect = re.compile(rf"\b(?:open|find_spec)\(|\.(?:{'|'.join(reading)})\b".encode())
    for module, path in FILES.items():
        if not module.startswith(analysis) or not suspect.search(path.read_bytes()):
            continue
        for node in ast.walk(tree_of(module)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                assert node.func.id not in {"open", "find_spec"}, (module, node.lineno)
            elif isinstance(node, ast.Attribute):
                assert node.attr not in reading, (module, node.lineno)
