from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries import fixes
from flake8_mlbugs.queries.paths import compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB309", Level.WARNING)
def no_generation_prompt(program: Program) -> Iterator[Report]:
    """A chat template goes to `generate` with no generation prompt.

    By default the template ends with the user's turn, and does not open the assistant's. The model has to
    write that header itself: it ends up in the answer, or the model goes on as the user.

    The templates of Llama 2 and Mistral have no such header, and are left alone.

    ## Example

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("Qwen/Qwen2.5-7B-Instruct")
    inputs = tokenizer.apply_chat_template(messages, return_dict=True)
    answer = model.generate(**inputs)
    ```

    ## Fix

    ```python
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("Qwen/Qwen2.5-7B-Instruct")
    inputs = tokenizer.apply_chat_template(messages, return_dict=True, add_generation_prompt=True)
    answer = model.generate(**inputs)
    ```

    To go on from the start of an answer, pass `continue_final_message=True`.

    ## When to ignore

    When the model is meant to write the next turn of either side, or the template always opens the reply.
    """
    for call, prompt in tokens.generations(program) if program.calls(ops.CHAT_TEMPLATE) else ():
        for template in tokens.templates_ending(program, prompt):
            if compatible(template.guards, call.guards) and tokens.leaves_the_reply_unopened(
                program, template
            ):
                yield Report(
                    template,
                    f"this prompt goes to generation ({program.where(call)}) without the header that opens "
                    "the assistant's turn; pass `add_generation_prompt=True`",
                    [(call, "generated from here")],
                    fixes.open_the_reply(program, template),
                )
