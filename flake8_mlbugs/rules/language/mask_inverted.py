from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB305", Level.ERROR)
def mask_inverted(program: Program) -> Iterator[Report]:
    """An attention mask means the opposite of what its layer takes it to mean.

    | Given to | True, or 1, means |
    |---|---|
    | `MultiheadAttention` and the `Transformer` layers, for every mask | hide |
    | `masked_fill(mask, -inf)` | hide |
    | `scaled_dot_product_attention` | attend |
    | Hugging Face's `attention_mask` | attend |

    With the wrong one, tokens attend only to padding, or only to the future. PyTorch's layers add a float
    mask to the scores, so one of zeros and ones hides nothing; that is reported too. A mask of 0 and `-inf`
    is right for all of them.

    ## Example

    ```python
    from torch import nn

    attention = nn.MultiheadAttention(64, 4, batch_first=True)
    out, _ = attention(x, x, x, key_padding_mask=ids != tokenizer.pad_token_id)
    ```

    ## Fix

    ```python
    from torch import nn

    attention = nn.MultiheadAttention(64, 4, batch_first=True)
    out, _ = attention(x, x, x, key_padding_mask=ids == tokenizer.pad_token_id)
    ```

    ## When to ignore

    When a field called `attention_mask` is your own, and marks the padding.
    """
    for use in tokens.mask_uses(program):
        mask = use.mask
        if mask.is_float and use.adds_floats:
            wanted = "hidden" if use.hides else "attended to"
            problem = (
                "holds the floats 0 and 1, which are added to the scores and hide nothing; pass booleans "
                f"that are True for what is to be {wanted}"
            )
        elif mask.marks in (tokens.TO_KEEP if use.hides else tokens.TO_HIDE):
            problem = (
                f"is True for {mask.marks.value}, but here True {'hides' if use.hides else 'attends'}, so "
                f"attention goes only to {(mask.inverted() if use.hides else mask).marks.value}; invert it"
            )
        else:
            continue
        yield Report(use.at, f"`{use.parameter}` {problem}", [(mask.at, "the mask comes from here")])
