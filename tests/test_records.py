"""The cheap record classes act as the standard ones do."""

from __future__ import annotations

import copy
import dataclasses
import pickle
import typing
from typing import ClassVar

import pytest

from flake8_mlbugs import records
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic, Note

SPAN = Span("a.py", None, 1, 2, 3, 4)
both = pytest.mark.parametrize(
    ("base", "dataclass"),
    [(records.NamedTuple, records.dataclass), (typing.NamedTuple, dataclasses.dataclass)],
)


@both
def test_named_tuple(base, dataclass):
    class Run(base):
        name: str
        count: int = 3

        @property
        def twice(self):
            return 2 * self.count

    run = Run(name="a")
    assert (run, run.twice, repr(run)) == (("a", 3), 6, "Run(name='a', count=3)")
    assert type(run._replace(count=4)) is Run
    assert run._replace(count=4) == Run._make(["a", 4]) == ("a", 4)
    assert (run._asdict(), Run._field_defaults) == ({"name": "a", "count": 3}, {"count": 3})
    assert Run._fields == Run.__match_args__ == ("name", "count")
    assert copy.deepcopy(run) == run
    for misuse in (Run, lambda: Run("a", size=1), lambda: run._replace(size=1)):
        with pytest.raises((TypeError, ValueError)):
            misuse()
    for name in ("count", "size"):
        with pytest.raises(AttributeError):
            setattr(run, name, 1)


@both
def test_fields_are_inherited_in_place(base, dataclass):
    @dataclass(eq=False, repr=False)
    class Parent:
        at: object
        shared: ClassVar[bool] = False

    class Between(Parent):
        no_field: int = 0

    @dataclass(eq=False, repr=False)
    class Child(Between):
        value: int
        at: str
        label: str = ""

    child = Child("here", value=1)
    assert vars(child) == {"at": "here", "value": 1, "label": ""}
    assert child != Child("here", 1)
    assert vars(records.replace(child, label="b")) == {"at": "here", "value": 1, "label": "b"}


@both
def test_a_default_comes_last(base, dataclass):
    with pytest.raises(TypeError):

        class Run(base):
            count: int = 3
            name: str

    with pytest.raises(TypeError):

        @dataclass(frozen=True)
        class Frozen:
            count: int = 3
            name: str


def test_the_results_of_the_api_are_frozen_dataclasses():
    found = Diagnostic("MLB001", "name", "error", "text", SPAN, (Note(SPAN, "note"),))
    assert len({found, pickle.loads(pickle.dumps(found)), dataclasses.replace(found, guess=True)}) == 2
    assert dataclasses.asdict(found)["evidence"] == ({"span": SPAN, "message": "note"},)
    assert dataclasses.fields(found)[-1].default is False
    assert repr(found.evidence[0]) == f"Note(span={SPAN!r}, message='note')"
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.code = ""
