from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB307", Level.ERROR, preview=True)
def pooling_reads_padding(program: Program) -> Iterator[Report]:
    """A mean over tokens, or the pick of one token, reads the padding.

    An attention mask keeps other tokens from the padding, but the padded positions still get outputs. A plain
    mean takes them in. `[:, -1]` is one of them if the padding is on the right, and that is also where
    `generate` goes on from. With padding on the left, `[:, 0]` and `mask.sum(1) - 1` miss their token. A
    text's result then depends on the others in its batch.

    The side is taken from `padding_side`, or else from the checkpoint. Where it is unknown, only a mean, sum
    or maximum is reported.

    ## Example

    ```python
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("bert-base-uncased")
    model = AutoModel.from_pretrained("bert-base-uncased")
    batch = tokenizer(["Short.", "A much longer text."], padding=True, return_tensors="pt")
    embeddings = model(**batch).last_hidden_state.mean(dim=1)
    ```

    ## Fix

    ```python
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("bert-base-uncased")
    model = AutoModel.from_pretrained("bert-base-uncased")
    batch = tokenizer(["Short.", "A much longer text."], padding=True, return_tensors="pt")
    mask = batch["attention_mask"].unsqueeze(-1)
    embeddings = (model(**batch).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
    ```

    ## When to ignore

    When all the texts of a batch have the same number of tokens.
    """
    for each in tokens.poolings(program):
        padding = each.padding
        side, harm = _WRONG[each.reads]
        if side in (None, padding.side):
            padded = f"padded on the {side}" if side else "padded"
            chosen = [(padding.side_chosen, "the side is set here")] if side and padding.side_chosen else []
            yield Report(
                each.at,
                f"the batch is {padded} ({program.where(padding.at)}), so {harm}",
                [*chosen, (padding.at, "the padded batch")],
            )


_WRONG = {
    tokens.Reads.ALL: (None, "this pools the padding too; leave it out with the attention mask"),
    tokens.Reads.LAST: (
        "right",
        "the last position of a shorter text is padding; take each text's last token",
    ),
    tokens.Reads.NEXT: ("right", 'shorter prompts are continued from padding; set `padding_side="left"`'),
    tokens.Reads.FIRST: ("left", "the first position of a shorter text is padding; pad on the right"),
    tokens.Reads.BY_LENGTH: ("left", "a text's length less one is not its last token; take `[:, -1]`"),
}
