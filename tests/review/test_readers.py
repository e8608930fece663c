"""The readers of config files."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flake8_mlbugs.review.audit.configs import read_config

CONFIGS = {
    "a.yaml": "train:\n  manual_seed: 0\n  lr: !custom 1e-3\n",
    "A.YML": "seed: 0\nlr: 1\n",
    "a.json": '{"train": {"randomSeed": 0, "batch_size": 8}}',
    "a.toml": "[train]\nrandom_state = 0\nnum_epochs = 3\n",
}


@pytest.mark.parametrize("name", CONFIGS)
def test_config_files(name):
    config = read_config(name, CONFIGS[name], named_like_one=False)
    assert config.seed and config.hyperparameter


def test_data_is_not_a_config():
    assert read_config("log.json", '[{"epoch": 1, "lr": 0.1}]', named_like_one=False) is None


def test_aliases_that_multiply_are_walked_once():
    text = "a0: &a0 {seed: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert read_config("a.yaml", text, named_like_one=False).seed.row == 1


@settings(
    derandomize=True, max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.sampled_from([*CONFIGS.items()]),
    st.integers(0, 90),
    st.integers(0, 9),
    st.text("\n []{}:=,'\"#-*&!@<>|?.1a\0é", max_size=5),
)
def test_a_damaged_file_gives_a_result_or_a_value_error(sample, start, length, inserted):
    name, text = sample
    text = text[:start] + inserted + text[start + length :]
    with suppress(ValueError):
        config = read_config(name, text, named_like_one=True)
        assert config is None or config.path == name
