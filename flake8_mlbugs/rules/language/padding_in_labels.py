from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB302", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def padding_in_labels(program: Program) -> Iterator[Report]:
    """Padded ids are used as labels, and the padding is not left out of the loss.

    Padding is easy to predict, and often makes up most of a batch. The loss and the perplexity then look far
    better than they are, depend on how much was padded, and give the real tokens a small share of the
    gradient. The attention mask does not help: it has no effect on the loss.

    ## Example

    ```python
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("facebook/opt-125m")
    model = AutoModelForCausalLM.from_pretrained("facebook/opt-125m")
    batch = tokenizer(texts, padding="max_length", max_length=256, return_tensors="pt")
    loss = model(**batch, labels=batch["input_ids"]).loss
    ```

    ## Fix

    ```python
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("facebook/opt-125m")
    model = AutoModelForCausalLM.from_pretrained("facebook/opt-125m")
    batch = tokenizer(texts, padding="max_length", max_length=256, return_tensors="pt")
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    loss = model(**batch, labels=labels).loss
    ```

    With a loss of your own, `ignore_index=pad_id` does the same.

    ## When to ignore

    When the model is meant to write the padding, as one with outputs of a fixed length is. A model whose
    own loss is never read is not reported.
    """
    for objective in program.shared(tokens.objectives):
        possible = [each for each in objective.labels if compatible(each.guards, objective.at.guards)]
        paddings = [each.padding for each in possible if each.padding]
        if paddings and objective.counts_every_label and not any(each.is_ignored for each in paddings):
            padded = paddings[0].at
            repair = "" if objective.logits is None else ", or pass the pad id as `ignore_index`"
            yield Report(
                objective.at,
                f"the labels are padded ({program.where(padded)}) and the padding counts towards the loss, "
                f"which then mostly measures how well padding is predicted; set those labels to -100{repair}",
                [(padded, "padded here")],
                cause=padded,
            )
