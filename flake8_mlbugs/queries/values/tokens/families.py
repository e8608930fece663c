"""What is known of published checkpoints, by how their names start. Any other name is unknown."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import NamedTuple

from flake8_mlbugs.core.values.kinds import (
    Value,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.settings import shipped_values


class Kind(Enum):
    CAUSAL = auto()
    ENCODER = auto()
    ENCODER_DECODER = auto()


class Family(NamedTuple):
    kind: Kind
    side: str | None = "right"
    """Where its tokenizer pads. None where the checkpoints differ."""
    zero: tuple[str, ...] = ()
    """The special tokens whose id is 0."""
    has_pad: bool = False
    starts_twice: bool = False
    """Its tokenizer adds a BOS, and its chat template writes one too."""
    needs_generation_prompt: bool = True
    ends_turns_with_eos: bool = True


_FAMILIES = {
    r"(distil)?bert|electra|m?deberta|albert|(all|paraphrase|multi-qa)-minilm|e5-(small|base|large)": Family(
        Kind.ENCODER, zero=("pad",), has_pad=True
    ),
    r"(distil|xlm-)?roberta|longformer|(all|paraphrase|multi-qa)-(mpnet|distilroberta)": Family(
        Kind.ENCODER, zero=("bos", "cls"), has_pad=True
    ),
    r"camembert|modernbert|multilingual-e5|bge-(small|base|large)": Family(Kind.ENCODER, has_pad=True),
    r"(flan-|m)?t5|pegasus": Family(Kind.ENCODER_DECODER, zero=("pad",), has_pad=True),
    r"bart": Family(Kind.ENCODER_DECODER, zero=("bos", "cls"), has_pad=True),
    r"(distil)?gpt2|gpt-(neo|j)|dialogpt": Family(Kind.CAUSAL),
    r"pythia|gpt-neox": Family(Kind.CAUSAL, zero=("bos", "eos", "unk")),
    r"smollm2?-\w+-instruct": Family(Kind.CAUSAL, zero=("unk",), has_pad=True),
    r"smollm2?": Family(Kind.CAUSAL, zero=("bos", "eos", "unk")),
    r"opt|qwen(1\.5|2|3)": Family(Kind.CAUSAL, has_pad=True),
    r"(meta-)?llama-3": Family(Kind.CAUSAL, starts_twice=True),
    r"llama-2": Family(Kind.CAUSAL, zero=("unk",), starts_twice=True, needs_generation_prompt=False),
    r"mi[sx]tral": Family(Kind.CAUSAL, None, ("unk",), starts_twice=True, needs_generation_prompt=False),
    r"gemma-([23]|[27]b|1\.1)": Family(
        Kind.CAUSAL, "left", ("pad",), has_pad=True, starts_twice=True, ends_turns_with_eos=False
    ),
    r"deepseek-r1-distill": Family(Kind.CAUSAL, None, starts_twice=True),
    r"tinyllama": Family(Kind.CAUSAL, None),
    r"phi": Family(Kind.CAUSAL, None, ends_turns_with_eos=False),
    r".*(bert|berta|electra)": Family(Kind.ENCODER, has_pad=True),
}


def family_named(checkpoint: object) -> Family | None:
    name = checkpoint.rstrip("/").rpartition("/")[2].lower() if isinstance(checkpoint, str) else ""
    return next((each for start, each in _FAMILIES.items() if re.match(rf"({start})($|[-_.])", name)), None)


def checkpoints_of(program: Program, loaded: Value) -> list[str]:
    """The names that the project gives to the `from_pretrained` which made a tokenizer or a model."""
    found: list[object] = []
    for made in (each.origin for each in loaded.options()):
        if made and made.name.endswith("from_pretrained"):
            given = made.args[0] if made.args else made.keywords.get("pretrained_model_name_or_path")
            found += shipped_values(program, given, made)
    return [each for each in dict.fromkeys(found) if isinstance(each, str) and each]


def families_of(program: Program, loaded: Value) -> list[Family | None]:
    return [family_named(each) for each in checkpoints_of(program, loaded)]
