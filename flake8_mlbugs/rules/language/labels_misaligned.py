from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB301", Level.ERROR)
def labels_misaligned(program: Program) -> Iterator[Report]:
    """Next-token labels are shifted twice, or never.

    The output at each position must be compared with the token that follows it. Hugging Face's causal models
    make that shift themselves when they are given `labels=`; `cross_entropy` does not. Shifted twice, the
    model learns the token after the next. Never shifted, it learns to copy its input, and the loss falls to
    nothing. Either way it generates nonsense.

    Masked and encoder-decoder models need no shift. A head that looks further ahead, beside one that predicts
    the next token, is left alone. So is an `Auto` class in a project that registers models of its own.

    ## Example

    ```python
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("gpt2")
    loss = model(input_ids=ids[:, :-1], labels=ids[:, 1:]).loss
    ```

    ## Fix

    ```python
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("gpt2")
    loss = model(input_ids=ids, labels=ids).loss
    ```

    ## When to ignore

    When the model is meant to predict the token after the next, as a draft head for speculative decoding is.
    """
    found = [
        (objective, each, each.lead + (objective.logits is None))
        for objective in program.shared(tokens.objectives)
        for each in tokens.alignments(program, objective)
    ]
    aligned = {
        source for own, each, lead in found if lead == 1 and own.logits for source in each.labels.starts
    }
    for objective, each, lead in found:
        shifts = each.labels.shifts
        if lead == 2 and objective.logits is None:
            if tokens.may_be_the_projects_own(program, objective.ready_made):
                continue
            yield Report(
                shifts[-1] if shifts else objective.at,
                f"the labels are shifted by hand, and the model ({program.where(objective.at)}) shifts them "
                "again, so it learns the token after the next; give it labels that line up with `input_ids`",
                [(objective.at, "the model shifts its `labels`")],
            )
        elif lead == 2 and shifts and aligned.isdisjoint(each.labels.starts):
            earlier = f" ({program.where(shifts[0])})" if shifts[1:] else ""
            yield Report(
                shifts[-1],
                f"the labels are already one token ahead{earlier}, so after this shift the model learns the "
                "token after the next; shift them once",
                [*((at, "the first shift") for at in shifts[:-1]), (objective.at, "the loss")],
            )
        elif (
            lead == 0
            and not each.inputs.is_altered
            and tokens.is_causal(program, each.source, objective.logits)
        ):
            yield Report(
                objective.at,
                "each position's logits are compared with that position's own input token, not with the next "
                "one; compare `logits[:, :-1]` with `labels[:, 1:]`",
                [(each.source.at, "the same ids go in here")],
            )
