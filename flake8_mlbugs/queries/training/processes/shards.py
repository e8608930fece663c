"""What is cut into one part for each process: the batches of a loader, or a model's weights."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Choice, Const, External, Object, Value, constant, library_name
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import EPOCH_SEEDED, FSDP, Prepared
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import enclosing
from flake8_mlbugs.source.syntax import called_name

_PARALLELISM = frozenset({"ddp", "fsdp", "deepspeed", "world", "strategy", "backend"})
_FSDP_OPTIONS = ("FullyShardedDataParallelPlugin", "FSDPStrategy")


def possible(value: Value | None, guards: tuple[Guard, ...]) -> Iterator[tuple[tuple[Guard, ...], Value]]:
    """What a value may be where `guards` hold, each with all that is then known."""
    if value is not None:
        for own, each in value.alternatives if isinstance(value, Choice) else (((), value),):
            if compatible(own, guards):
                yield (*guards, *own), each


def sharding_sampler(source: Value | None, guards: tuple[Guard, ...]) -> Object | None:
    """The sampler that gives a loader, or a sampler of batches, only the rows of its own process."""
    for known, each in possible(source, guards):
        if not isinstance(each, Object) or not each.origin or not compatible(each.origin.guards, known):
            continue
        if _is_distributed(each):
            return each
        made = each.arguments
        if made and (roles.LOADER in each.types or not each.cls):
            for name in ("sampler", "batch_sampler"):
                if found := sharding_sampler(made[name], known):
                    return found
    return None


def _is_distributed(sampler: Object) -> bool:
    if EPOCH_SEEDED in sampler.types:
        return sampler.arguments is not None and sampler.arguments.const("num_replicas") != 1
    # Other libraries and projects name theirs after PyTorch's.
    words = hints.words(sampler.cls.node.name if sampler.cls else library_name(sampler).rpartition(".")[2])
    counts = (sampler.vars.get(name) for name in ("num_replicas", "world_size"))
    return "distributed" in words and "sampler" in words and all(constant(each) != 1 for each in counts)


def flat_shards(program: Program) -> Iterator[tuple[Call, Value]]:
    """The models whose parameters FSDP 1 replaces with plain tensors of one shard, and where."""
    for wrapping in program.calls(FSDP):
        if wrapping.result and _cuts_weights(wrapping, wrapping.args[2:3]):
            yield wrapping, wrapping.result
    for each in program.events(Prepared):
        if each.settings and roles.OPTIMIZER not in each.value.types and _asks_for_fsdp_1(each.settings):
            yield each.at, each.value


def meets_shards(wrapping: Call, at: Site) -> bool:
    """Not if the code is for another kind of parallelism or one process, or has the weights gathered."""
    own = (each.value for each in at.guards if each not in wrapping.guards)
    names = (
        name
        for tested in own
        for each in ancestors(tested, lambda it: inputs_of(it) if it.op in COMPARISONS else ())
        for name in (*each.names, each.origin.name if each.origin else "")
    )
    if any(_PARALLELISM.intersection(hints.words(name)) for name in names):
        return False
    blocks = (each for each in enclosing(at.module, at.node) if isinstance(each, ast.With))
    managers = {called_name(item.context_expr) for each in blocks for item in each.items}
    return compatible(wrapping.guards, at.guards) and "summon_full_params" not in managers


def _asks_for_fsdp_1(settings: Call) -> bool:
    given = [each for name in ("fsdp_plugin", "strategy") for _, each in possible(settings[name], ())]
    return any(
        constant(each) == "fsdp"
        or (
            (made := each.origin) is not None
            and made.name.endswith(_FSDP_OPTIONS)
            and made.const("fsdp_version", 1) == 1
            and _cuts_weights(made, [])
        )
        for each in given
    )


def _cuts_weights(made: Call, positional: list[Value]) -> bool:
    given = [
        *positional,
        *filter(None, map(made.keywords.get, ("sharding_strategy", "reshard_after_forward"))),
    ]
    return not given or any(not _is_no_shard(each) for _, each in possible(given[0], made.guards))


def _is_no_shard(strategy: Value) -> bool:
    return any(
        each.name.endswith("NO_SHARD") if isinstance(each, External) else constant(each) == "NO_SHARD"
        for each in ancestors(strategy)
        if isinstance(each, (External, Const))
    )
