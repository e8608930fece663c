from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB306", Level.ERROR, preview=True)
def padding_not_masked(program: Program) -> Iterator[Report]:
    """A padded batch goes to an encoder with no attention mask.

    Every token then attends to the padding, so a text's output depends on how long the others in its batch
    are. A pretrained encoder has never seen that, and its embeddings and scores get worse.

    A causal model needs no mask for padding on the right, and is reported only if it is on the left. CLIP's
    text encoder is causal. `AutoModel` is judged by its checkpoint, or else by whether its first token is
    read.

    ## Example

    ```python
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("bert-base-uncased")
    model = AutoModel.from_pretrained("bert-base-uncased")
    batch = tokenizer(["Short.", "A much longer text."], padding=True, return_tensors="pt")
    outputs = model(batch["input_ids"])
    ```

    ## Fix

    ```python
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("bert-base-uncased")
    model = AutoModel.from_pretrained("bert-base-uncased")
    batch = tokenizer(["Short.", "A much longer text."], padding=True, return_tensors="pt")
    outputs = model(**batch)
    ```

    ## When to ignore

    When the weights were trained without a mask and with the same padding, as the text encoders of some image
    generators were.
    """
    for each in program.shared(tokens.passes):
        padding = tokens.padding_of(program, each.ids, each.at) if each.lacks_mask else None
        if padding and (padding.side == "left" or _looks_both_ways(program, each)):
            yield _report(program, each.at, padding, "attention_mask")
    for call, padding in tokens.lacks_padding_mask(program):
        yield _report(program, call, padding, "src_key_padding_mask")


def _looks_both_ways(program: Program, forward: tokens.Pass) -> bool:
    kind = forward.network.kind
    return kind is not tokens.Kind.CAUSAL if kind else tokens.first_token_is_read(program, forward.at)


def _report(program: Program, at: Site, padding: tokens.Padding, parameter: str) -> Report:
    return Report(
        at,
        f"the batch is padded ({program.where(padding.at)}) and the model gets no `{parameter}`, so every "
        "token attends to the padding; pass the mask",
        [(padding.at, "padded here")],
    )
