from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB310", Level.ERROR, yields_to=["MLB305"])
def attends_to_the_future(program: Program) -> Iterator[Report]:
    """A next-token model is not causal, or its causal mask does not fit its cache.

    With no causal mask, each position reads the very token that it is to predict. The loss falls towards
    zero, on held-out text too, and generation is nonsense.

    `is_causal=True` lets query `i` see the keys up to `i`, counted from the first. With a key-value cache,
    the one new query is query 0, and sees only the first token of the prompt. Training is right, and cached
    generation is not. A constant `is_causal=False` suits the new token, but not the prompt.

    ## Example

    ```python
    import torch.nn.functional as F
    from torch import nn

    embed, head = nn.Embedding(100, 32), nn.Linear(32, 100)
    x = embed(ids[:, :-1])
    x = x + F.scaled_dot_product_attention(x, x, x)
    loss = F.cross_entropy(head(x).flatten(0, 1), ids[:, 1:].flatten())
    ```

    ## Fix

    ```python
    import torch.nn.functional as F
    from torch import nn

    embed, head = nn.Embedding(100, 32), nn.Linear(32, 100)
    x = embed(ids[:, :-1])
    x = x + F.scaled_dot_product_attention(x, x, x, is_causal=True)
    loss = F.cross_entropy(head(x).flatten(0, 1), ids[:, 1:].flatten())
    ```

    Beside a cache, pass `is_causal=past is None` if tokens come one at a time, and else the mask
    `torch.nn.attention.bias.causal_lower_right(queries, keys)`.

    ## When to ignore

    When the loss is later restricted to the last position.
    """
    for objective in program.shared(tokens.objectives):
        for each in tokens.alignments(program, objective) if objective.logits else ():
            if each.lead == 1 and objective.logits and each.source.has_many_positions:
                for layer in tokens.sees_the_future(program, each.source, objective.logits, objective.at):
                    repair = "run it one way" if layer.op == ops.RNN else "add a causal mask"
                    yield Report(
                        layer,
                        f"the loss ({program.where(objective.at)}) is on the next token, and this layer lets "
                        f"each position read it; {repair}",
                        [
                            *((at, "the labels are shifted here") for at in each.labels.shifts),
                            (objective.at, "the loss"),
                        ],
                    )
    for call in program.calls(ops.SCALED_DOT_PRODUCT_ATTENTION):
        flag, cache = tokens.causal_flag(call), tokens.cache_behind(call)
        if cache and flag is True:
            problem = (
                "`is_causal=True` counts from the first key, so a new token sees only the start of the prompt"
            )
        elif cache and flag is False and tokens.also_reads_the_prompt(program, call):
            problem = (
                "the prompt that fills the cache gets no causal mask, so its tokens see those after them"
            )
        else:
            continue
        yield Report(
            call,
            f"the keys are cached ({program.where(cache)}), and {problem}; make `is_causal` true only while "
            "the cache is empty",
            [(cache, "earlier keys are added here")],
        )
