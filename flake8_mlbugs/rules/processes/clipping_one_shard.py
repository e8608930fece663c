from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GradientsClipped
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import clip_through_the_wrapper
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import covers, held_by, only_measures, parameter_owners, processes
from flake8_mlbugs.queries.values import Attribute, Value, ancestors
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB404", Level.ERROR, yields_to=("MLB005",))
def clipping_one_shard(program: Program) -> Iterator[Report]:
    """`nn.utils.clip_grad_norm_` is given the parameters of an FSDP 1 model, and sees only one shard of them.

    Under `FullyShardedDataParallel`, each process holds a slice of every gradient. The function takes the
    norm of that slice, so the whole gradient stays above the limit, and each slice is scaled by a factor of
    its own, which changes the direction of the update.

    ## Example
    ```python
    from torch.distributed.fsdp import FullyShardedDataParallel

    model = FullyShardedDataParallel(nn.Linear(8, 1))
    criterion(model(x), y).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    ```

    ## Fix
    Under Accelerate call `accelerator.clip_grad_norm_`, and under Fabric `fabric.clip_gradients`.
    ```python
    from torch.distributed.fsdp import FullyShardedDataParallel

    model = FullyShardedDataParallel(nn.Linear(8, 1))
    criterion(model(x), y).backward()
    model.clip_grad_norm_(1.0)
    ```

    ## When to ignore
    When a setting always picks `NO_SHARD`. FSDP 2 (`fully_shard`) has distributed tensors, whose norm is that
    of the whole, and is not reported. Nor is clipping by value.
    """
    for wrapping, model in processes.flat_shards(program):
        clips = [
            each
            for each in program.events(GradientsClipped)
            if each.at.born > wrapping.born
            and any(covers(model, owner) or covers(owner, model) for owner in _owners(each))
        ]
        plain = [each for each in clips if each.at.op == ops.CLIP_GRADIENTS and "norm" in each.at.name]
        # Beside the wrapper's own clipping, the plain one is for the runs in which nothing is sharded.
        for clip in plain if len(plain) == len(clips) else ():
            if processes.meets_shards(wrapping, clip.at) and not only_measures(clip):
                own = (
                    "the model's own clip_grad_norm_"
                    if wrapping.result is model
                    else "the framework's clipping"
                )
                yield Report(
                    clip.at,
                    f"this takes the norm of one process's shard of the FSDP model "
                    f"({program.where(wrapping)}), so the gradient stays above the limit and each shard is "
                    f"scaled differently; call {own}",
                    [(wrapping, "the parameters are sharded here")],
                    clip_through_the_wrapper(program, clip),
                )


def _owners(clip: GradientsClipped) -> list[Value]:
    groups = (
        each for each in ancestors(clip.target) if isinstance(each, Attribute) and each.name == "param_groups"
    )
    return parameter_owners(clip.target) or [
        *([clip.target] if roles.MODULE in clip.target.types else ()),
        *(owner for each in groups for owner in held_by(each.owner) or ()),
    ]
