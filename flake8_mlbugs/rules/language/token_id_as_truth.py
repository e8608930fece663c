from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB312", Level.WARNING, preview=True)
def token_id_as_truth(program: Program) -> Iterator[Report]:
    """A token's id is tested for truth, so the id 0 counts as missing.

    0 is the pad token of BERT, T5 and Gemma, the BOS of RoBERTa and the EOS of Pythia. With those tokenizers
    the test takes the branch for a missing token: the EOS replaces a good pad token, or no EOS is appended.

    If the project names its checkpoints, this is reported only when one of them is known to have that id 0.

    ## Example

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google/gemma-2-2b")
    pad_id = tokenizer.pad_token_id or tokenizer.eos_token_id
    ```

    ## Fix

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google/gemma-2-2b")
    pad_id = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    ```

    ## When to ignore

    When the code will only ever run with a tokenizer in which that id is not 0.
    """
    for each in tokens.truths_taken(program):
        yield Report(
            each.at,
            f"`{quote(each.at.node, f'{each.token}_token_id')}` counts as missing when it is 0, as it is for "
            f"{_ZERO_IN[each.token]}; compare it with None",
            fix=fixes.compare_with_none(program, each.at, each.within),
        )


_ZERO_IN = {"pad": "BERT, T5 and Gemma", "eos": "Pythia", "bos": "RoBERTa and Pythia", "unk": "Llama 2"}
