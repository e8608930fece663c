"""Which data files are an experiment's settings, and what they set."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from flake8_mlbugs.domain.hints import words
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit.data_files import entries, parse_data, span_of_word

FORMATS = {".yaml": "YAML", ".yml": "YAML", ".json": "JSON", ".toml": "TOML"}
_SEED = re.compile(r"\bseeds?(?: everything| value| val)?$|^random state$")
_NOT_A_SEED = re.compile(r"^(?:n|num|use|no|fix|is|set)\b")
_HYPERPARAMETER = re.compile(
    r"\b(?:lr|learning rate|batch ?size|weight decay|dropout|momentum|n estimators)\b"
    r"|^(?:(?:n|num|max|train|training|num train) ?)?epochs?$"
)
_CONFIG_NAME = re.compile(r"conf|cfg|param|settings")
_MAY_BE_CONFIG = re.compile(
    r"seed|random|lr|learning|batch|epoch|decay|dropout|momentum|estimators|_target_|defaults|@package",
    re.IGNORECASE,
)
_UNSET = ("", "null", "~", "none", "???")


class ConfigFile(NamedTuple):
    """`seed` and `hyperparameter` are the first places where one is set."""

    path: str
    format: str
    seed: Span | None = None
    hyperparameter: Span | None = None
    targets: tuple[str, ...] = ()
    """The classes that Hydra or Lightning's CLI would make from it."""
    unset_seed: Span | None = None
    """A seed that is left to chance: `null`, `-1`."""


def is_seed(key: str) -> bool:
    spaced = " ".join(words(key))
    return bool(_SEED.search(spaced)) and not _NOT_A_SEED.match(spaced)


def fixes_a_seed(value: object) -> bool:
    """A whole number, or a list of them. A negative one customarily means "draw one"."""
    values = value if isinstance(value, list) else [value]
    return bool(values) and all(
        not isinstance(each, list | dict) and str(each).isdecimal() for each in values
    )


def is_hyperparameter(key: str) -> bool:
    return bool(_HYPERPARAMETER.search(" ".join(words(key))))


def is_named_like_config(relative_path: str) -> bool:
    return bool(_CONFIG_NAME.search(relative_path.lower()))


def read_config(path: str, text: str, *, named_like_one: bool) -> ConfigFile | None:
    """None for a file that holds data, or another tool's settings. Raises ValueError."""
    if not named_like_one and not _MAY_BE_CONFIG.search(text):  # spares parsing a data set
        return None
    data = parse_data(path, text)
    found = list(entries(data))
    found_values = [(key, value) for key, value in found if not isinstance(value, dict)]
    given = [key for key, value in found_values if _is_given(value)]
    seeds = [(key, value) for key, value in found_values if is_seed(key)]
    seed = next((key for key, value in seeds if fixes_a_seed(value)), None)
    unset = next((key for key, value in seeds if not fixes_a_seed(value) and not _is_reference(value)), None)
    hyperparameter = next(filter(is_hyperparameter, given), None)
    targets = tuple(
        value for key, value in found if key in ("_target_", "class_path") and isinstance(value, str)
    )
    is_hydra = (
        any(key == "_target_" for key, _ in found)
        or (isinstance(data, dict) and isinstance(data.get("defaults"), list))
        or text.startswith("# @package")
    )
    # A vocabulary has the word "seed" too, and a log has an "epoch" on each row.
    has_settings = bool(seed or unset or hyperparameter) and isinstance(data, dict) and len(data) < 300
    if not (is_hydra or has_settings or (named_like_one and found)):
        return None
    return ConfigFile(
        path,
        "Hydra" if is_hydra else FORMATS[os.path.splitext(path)[1].lower()],
        span_of_word(path, text, seed) if seed else None,
        span_of_word(path, text, hyperparameter) if hyperparameter else None,
        targets,
        span_of_word(path, text, unset) if unset else None,
    )


def _is_given(value: object) -> bool:
    return bool(value) if isinstance(value, list) else str(value).lower() not in _UNSET


def _is_reference(value: object) -> bool:
    """`${seed}` repeats another key."""
    return isinstance(value, str) and value.startswith("${")
