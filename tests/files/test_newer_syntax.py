"""A syntax error names the running Python where a newer one would accept the code."""

import sys

import pytest

from flake8_mlbugs import check_source

RUNNING = "mlbugs ran under {}.{}".format(*sys.version_info)


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ("try:\n    pass\nexcept* OSError:\n    pass", (3, 11)),
        ("x = y[0, *rest]", (3, 11)),
        ("type Batch = tuple", (3, 12)),
        ("def first[T](items: list[T]) -> T: ...", (3, 12)),
        ("class Stack[T]: ...", (3, 12)),
        ('print(f"loss {logs["loss"]:.3f}")', (3, 12)),
        ("print(f'{\"\\n\".join(rows)}')", (3, 12)),
        ('print(f"loss {\n    loss\n}")', (3, 12)),
        ("class Stack[T = int]: ...", (3, 13)),
        ('x = t"loss {loss}"', (3, 14)),
        ("try:\n    pass\nexcept OSError, ValueError:\n    pass", (3, 14)),
        ("lazy import torch", (3, 15)),
    ],
)
def test_newer_syntax_is_named(source, version):
    found = check_source(source, isolated=True)
    if sys.version_info >= version:
        assert found == []
    else:
        assert "looks like Python {}.{}, and {}".format(*version, RUNNING) in found[0].message


@pytest.mark.parametrize(
    "source",
    ["print 'old'", "!pip install x", "def (", 'print(f"{x}"', 'f"{x"', "try:\n    pass\nexcept A, e:\nx"],
)
def test_other_errors_do_not_blame_the_version(source):
    [found] = check_source(source, isolated=True)
    assert found.code == "MLB902"
    assert RUNNING not in found.message
