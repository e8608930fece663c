from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB303", Level.ERROR)
def never_learns_to_stop(program: Program) -> Iterator[Report]:
    """No label is an end token, so the model cannot learn to stop.

    After `tokenizer.pad_token = tokenizer.eos_token`, whatever masks labels by the pad id masks every real
    EOS too. Transformers' `DataCollatorForLanguageModeling` does that; TRL's class of the same name masks by
    position, and is right. The same comes of a reply that is tokenised with no EOS after it: the tokenizers
    of causal models add none. The loss looks healthy, and the tuned model writes on until `max_new_tokens`.

    Ids that another program made are not judged, nor are texts that end in a stop word of their own.

    ## Example

    ```python
    from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer

    tokenizer = AutoTokenizer.from_pretrained("gpt2")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained("gpt2")
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    rows = [tokenizer(text + tokenizer.eos_token) for text in texts]
    Trainer(model, train_dataset=rows, data_collator=collator).train()
    ```

    ## Fix

    ```python
    from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer

    tokenizer = AutoTokenizer.from_pretrained("gpt2")
    tokenizer.add_special_tokens({"pad_token": "<pad>"})
    model = AutoModelForCausalLM.from_pretrained("gpt2")
    model.resize_token_embeddings(len(tokenizer))
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    rows = [tokenizer(text + tokenizer.eos_token) for text in texts]
    Trainer(model, train_dataset=rows, data_collator=collator).train()
    ```

    Or keep the pad token, and mask where `attention_mask` is 0. End each text with `tokenizer.eos_token`.

    ## When to ignore

    When the model only scores or continues text, when a stop string ends its output, or when the data's own
    replies end with the EOS.
    """
    trained = [(each.at, each.labels) for each in program.shared(tokens.objectives) if each.trains]
    for at, options in (*trained, *tokens.labels_for_unseen_models(program)):
        for labels in (each for each in options if compatible(each.guards, at.guards)):
            for ignored in () if tokens.is_tokenised_elsewhere(program, labels) else labels.ignored:
                cause = tokens.eos_hidden_by(program, ignored, at)
                if cause and not tokens.needs_no_eos(program, labels):
                    why = (
                        ""
                        if cause is ignored.at
                        else f", as it is also the pad token ({program.where(cause)})"
                    )
                    yield Report(
                        ignored.at,
                        f"this masks every EOS in the labels{why}, so the model never learns to stop; end "
                        "each text with it, and mask where `attention_mask` is 0 or pad with another token",
                        [(cause, "EOS is used for padding"), (at, "the labels are trained on here")],
                    )
        endless = [tokens.reply_with_no_end(program, each) for each in options]
        if all(endless) and (call := endless[0]):
            yield Report(
                call,
                "no EOS follows the reply, and the tokenizer adds none here, so the model never learns to "
                "stop; append `tokenizer.eos_token`",
                [(at, "the labels are trained on here")],
            )
