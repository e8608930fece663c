"""The task file."""

import json

import pytest
from helpers.command import CORRECT
from helpers.fixtures import REPOSITORY
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flake8_mlbugs import Task, UsageError, grade_source, load_task
from flake8_mlbugs.review.grading.task import KEYS, parse_task

SAMPLE = REPOSITORY / "tests/data/task-v1.toml"
seeded = settings(
    derandomize=True, max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def test_version_1_stays_readable():
    task = load_task(SAMPLE)
    assert task.objective.startswith("Write train()")
    assert task.required_calls[2:] == ("loss.backward", "optimizer.step")
    assert task.forbidden_builtins == ("eval", "exec")
    assert task.forbidden_imports == ("lightning", "pytorch_lightning", "sklearn")
    assert (task.require_return_types, task.xp) == (True, 150)


def test_windows_saves_the_same_task():
    data = SAMPLE.read_bytes()
    assert parse_task(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")) == parse_task(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the task is empty"),
        ("xp = ", "not valid TOML"),
        ("version = 2\nhints = []", "upgrade flake8-mlbugs"),
        ("version = '1'", "version must be"),
        ("required_calls = []", "did you mean 'required-calls'"),
        ("[task]\nxp = 1", "under no heading"),
        ("llm-base-url = 'x'", "unknown key"),
        ("required-calls = 'fit'", "must be a list"),
        ("required-calls = ['fit(x)']", "not a name"),
        ("forbidden-builtins = ['evall']", "did you mean 'eval'"),
        ("forbidden-imports = ['scikit-learn']", "not an import name"),
        ("ignore = ['MLB01x']", "unknown rule"),
        ("ignore = ['MLB901']", "cannot be ignored"),
        ("provided-modules = ['data.py']", "not an import name"),
        ("xp = true", "xp must be"),
        ("xp = -1", "xp must be"),
        ("require-return-types = 'yes'", "true or false"),
    ],
)
def test_a_bad_task_says_what_to_change(tmp_path, text, message):
    (path := tmp_path / "t.toml").write_text(text)
    with pytest.raises(UsageError, match=rf"t\.toml: .*{message}"):
        load_task(path)


def test_a_task_made_in_python_is_validated_too():
    with pytest.raises(UsageError, match="must be a list"):
        Task(required_calls="fit")


def read_and_use(data):
    try:
        task = parse_task(data)
    except ValueError as error:
        assert str(error)
    else:
        assert 0 <= grade_source(CORRECT, task).score <= 100


@seeded
@given(st.integers(0, 400), st.integers(0, 20), st.binary(max_size=6))
def test_fuzzed_bytes_give_a_task_or_an_error(start, length, inserted):
    data = SAMPLE.read_bytes()
    read_and_use(data[:start] + inserted + data[start + length :])


NAMES = st.lists(st.sampled_from(["torch", "nn", "Adam", "step", "eval", ".", ".", "|", "()", " ", "é"]))
VALUES = st.booleans() | st.integers() | st.text(max_size=5) | st.lists(NAMES.map("".join), max_size=3)


@seeded
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2))
def test_fuzzed_values_give_a_task_or_an_error(table):
    read_and_use("".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()).encode())
