"""A model module is imported only for a run that meets one of its topics, and no finding depends on that."""

import os
import subprocess
import sys

import pytest
from helpers.fixtures import REPOSITORY, programs
from helpers.variants import sample

LOADED = """
import sys
before = set(sys.modules)
from flake8_mlbugs.session import Session
Session().check_source(sys.argv[1], "a.py")
print(*sys.modules.keys() - before)
"""

TABLES = """
import importlib, random, sys
from flake8_mlbugs.models import load_models, models_on_demand
modules = sorted({module for each in models_on_demand().awaited.values() for module in each}, reverse=True)
if seed := sys.argv[1]:
    random.Random(seed).shuffle(modules)
for module in modules:
    importlib.import_module(module)
models = load_models()
for table in (models.functions, models.methods, models.attributes):
    for key, rows in sorted(table.items()):
        print(key, [(row.turn, row.op, getattr(row.handler, "__name__", None)) for row in rows])
for table in (models.classes, models.families, models.aliases):
    print(*sorted(table.items()), sep="\\n")
"""

ALONE = """
import os, sys
from flake8_mlbugs import engine, rules
from flake8_mlbugs.models import load_models, models_on_demand
from flake8_mlbugs.session import Session
rules.all_rules()
models_on_demand()
for path in sys.stdin.read().splitlines():
    if not os.fork():
        alone = Session().check(path)
        load_models()
        print(path, alone == Session().check(path), flush=True)
        os._exit(0)
    os.wait()
"""


def run(code, *arguments, **options):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True, **options)


def test_the_table_is_current():
    subprocess.run([sys.executable, REPOSITORY / "scripts/generate_model_table.py", "--check"], check=True)


def test_a_library_that_is_not_met_is_not_imported(tmp_path):
    modules = run(LOADED, "import jax\njax.random.split(key)", cwd=tmp_path).split()
    assert "flake8_mlbugs.models.jax.keys" in modules
    assert "flake8_mlbugs.models.keras.layers" not in modules
    assert not {"logging", "pathlib"} & set(modules)


def test_the_order_of_loading_changes_no_table():
    in_reverse = run(TABLES, "").splitlines()
    assert run(TABLES, "1").splitlines() == in_reverse == run(TABLES, "2").splitlines()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each file needs a process in which nothing has been met")
def test_a_file_gives_the_same_alone_and_after_every_library():
    chosen = sample(programs(), 30)
    paths = [str(path) for each in chosen for path in (each.path, *each.path.rglob("*.py")) if path.is_file()]
    assert run(ALONE, input="\n".join(paths)).splitlines() == [f"{path} True" for path in paths]
