from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB308", Level.WARNING)
def special_tokens_twice(program: Program) -> Iterator[Report]:
    """A chat template's text is tokenised with special tokens again.

    The template has written the BOS already, and the tokenizer puts another before it. The model then runs,
    or is tuned, on a start that it sees nowhere else.

    This holds for the tokenizers of Llama 2 and 3, Mistral, Mixtral, Gemma 1 to 3 and DeepSeek-R1's
    distillations, and for one that is given `add_bos_token=True`. The checkpoint may be a literal, an
    option's default or a value in a config file. Others, such as Qwen's, add no BOS.

    ## Example

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("meta-llama/Llama-3.1-8B-Instruct")
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(text, return_tensors="pt")
    ```

    ## Fix

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("meta-llama/Llama-3.1-8B-Instruct")
    text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(text, return_tensors="pt", add_special_tokens=False)
    ```

    ## When to ignore

    When the weights were tuned with the double BOS.
    """
    for call in program.calls(ops.TOKENIZE) if program.calls(ops.CHAT_TEMPLATE) else ():
        if call.const("add_special_tokens", True) is True:
            templates = tokens.templates_in(call["text"], place=0)
            if templates and (whose := tokens.adds_second_bos(program, call)):
                yield Report(
                    call,
                    f"the chat template ({program.where(templates[0])}) has written a BOS, and {whose} adds "
                    "a second; pass `add_special_tokens=False`",
                    [(templates[0], "the text comes from here")],
                    fixes.leave_out_special_tokens(program, call)
                    if _only_gets_templates(program, call)
                    else None,
                )


def _only_gets_templates(program: Program, call: Site) -> bool:
    """A helper may be given plain text as well."""
    runs = [each for each in program.calls(ops.TOKENIZE) if each.node is call.node]
    texts = [text for each in runs for text in tokens.texts_of(each["text"])]
    return all(text and text[0].op == ops.CHAT_TEMPLATE for text in texts)
