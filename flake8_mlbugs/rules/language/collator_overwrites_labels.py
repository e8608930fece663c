from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB304", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def collator_overwrites_labels(program: Program) -> Iterator[Report]:
    """Labels with a masked prompt go to a collator that throws them away.

    Transformers' `DataCollatorForLanguageModeling` makes `labels` afresh from `input_ids`. The -100 that was
    put over the prompt is lost, so the model is trained to write the prompts as well as the replies.

    ## Example

    ```python
    from transformers import DataCollatorForLanguageModeling

    row = {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}
    batch = DataCollatorForLanguageModeling(tokenizer, mlm=False)([row])
    ```

    ## Fix

    ```python
    from transformers import DataCollatorForSeq2Seq

    row = {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}
    batch = DataCollatorForSeq2Seq(tokenizer)([row])
    ```

    Despite its name, this collator suits causal models. It keeps the labels, and pads them with -100.

    ## When to ignore

    When the loss is meant to cover the prompt. The masking can then be deleted.
    """
    for collator, masked in tokens.prompts_unmasked(program):
        yield Report(
            collator,
            "this collator makes `labels` afresh from `input_ids`, so the prompt that was masked "
            f"({program.where(masked.at)}) is trained on; use `DataCollatorForSeq2Seq`",
            [(masked.at, "the prompt is masked here")],
        )
