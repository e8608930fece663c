"""On generated packages, the checker's own resolver, astroid and Python agree on what a name stands for."""

import importlib
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import lint_file, write_project
from helpers.reexports import find_definition
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from flake8_mlbugs.source import reexports

# In import order: each module may import from those before it.
MODULES = ["pkg.a", "pkg.sub.b", "pkg.sub", "pkg.c", "pkg", "top"]
PACKAGES = {"pkg", "pkg.sub"}
NAMES = st.sampled_from(["f", "g", "_h"])
PLAIN_IMPORTS = ["from {module} import {old} as {new}", "from {module} import *"]
HARD_IMPORTS = [
    "from {module} import {old} as _alias\n{new} = _alias",
    "try:\n    from {module} import {old} as {new}\nexcept ImportError:\n    {new} = None",
]
SCRIPT = """\
import torch
from top import {name}
loss = torch.nn.functional.cross_entropy({name}(torch.randn(8, 3)), torch.zeros(8, dtype=torch.long))
"""


def path_of(module):
    return module.replace(".", "/") + ("/__init__.py" if module in PACKAGES else ".py")


def relative_name(importer, module):
    package = importer.split(".")[: None if importer in PACKAGES else -1]
    parts = module.split(".")
    shared = max(n for n in range(len(package) + 1) if package[:n] == parts[:n])
    return "." * (len(package) - shared + 1) + ".".join(parts[shared:]) if shared else module


@st.composite
def packages(draw, hard):
    """The files of a project that Python can import, and the names that `top` binds."""
    files, bound, exported = {}, {}, {}
    for module in MODULES:
        lines, names = [], set()
        # Importing pkg.sub.b runs pkg.sub first, so no module may take names from its own packages.
        earlier = [each for each in bound if not module.startswith(f"{each}.")]
        for _ in range(draw(st.integers(1, 3))):
            new = draw(NAMES)
            if not earlier or (module != "top" and draw(st.integers(0, 3)) == 0):
                lines.append(f"def {new}(x): return x.softmax(dim=1)")
                names.add(new)
                continue
            source = draw(st.sampled_from(earlier[::-1]))
            spelled = draw(st.sampled_from([relative_name(module, source), source]))
            # An optional import over an earlier binding would be ambiguous.
            form = draw(st.sampled_from(PLAIN_IMPORTS + HARD_IMPORTS * (hard and new not in names)))
            old = draw(st.sampled_from(sorted(bound[source])))
            lines.append(form.format(module=spelled, old=old, new=new))
            names |= exported[source] if "*" in form else {new}
        if not names:
            lines.append("def f(x): return x.softmax(dim=1)")
            names.add("f")
        bound[module], exported[module] = names, names - {"_h"}
        if draw(st.booleans()):
            listed = draw(st.lists(st.sampled_from(sorted(names)), unique=True))
            exported[module] = set(listed)
            computed = f"__all__ = {listed[:1]} + {listed[1:2]}\n__all__.extend({listed[2:]})"
            lines.append(computed if hard else f"__all__ = {listed}")
        files[path_of(module)] = "\n".join(lines) + "\n"
    return files, sorted(bound["top"])


def imported_by_python(root):
    with patch.dict(sys.modules), patch.object(sys, "path", [str(root)]):
        return vars(importlib.import_module("top"))


@pytest.mark.parametrize("hard", [False, True], ids=["plain-without-astroid", "hard"])
@settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate], max_examples=60)
@given(data=st.data())
def test_resolvers_agree(hard, data):
    files, names = data.draw(packages(hard))
    with tempfile.TemporaryDirectory() as folder:
        root = write_project(folder, files)
        truth = imported_by_python(root)
        for name in names:
            code = truth[name].__code__
            by_astroid = find_definition(str(root / "top.py"), name, [folder])
            assert by_astroid == (code.co_filename, code.co_name)

            (root / "main.py").write_text(SCRIPT.format(name=name))
            with nullcontext() if hard else patch.object(reexports, "fenced", side_effect=RuntimeError):
                (finding,) = lint_file(root / "main.py")
            place = f"{Path(code.co_filename).relative_to(root).as_posix()} line {code.co_firstlineno}"
            assert place in finding.message
