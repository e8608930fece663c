"""Which numbers differ between processes, or count them."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, ancestors_through, inputs_of
from flake8_mlbugs.core.values.kinds import Argument, Attribute, Const, Data, External, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import DDP, FSDP, Prepared, SeedSet, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths import Effect
from flake8_mlbugs.queries.program import Program

_RANK = frozenset({"rank", "process", "proc", "gpu", "local", "node", "worker", "device"})
_COUNT = frozenset({"world", "processes", "gpus", "ngpus", "ngpu", "devices", "replicas", "nproc", "nprocs"})
_NUMBERS = ARITHMETIC | JOINS | {ops.ITEM, ops.UNSTABLE, ops.OR}
_SHARING = DDP, FSDP, Op("torch.distributed.fsdp.fully_shard"), Op("deepspeed.initialize")
_TORCH_SEEDS = ("torch.", "transformers.", "accelerate.", "lightning.", "timm.")


def distributions(program: Program) -> list[Call]:
    """The calls that make a model one of several, each on its own batches."""
    models = (each.at for each in program.events(Prepared) if roles.OPTIMIZER not in each.value.types)
    return [*program.calls(*_SHARING), *dict.fromkeys(models)]


def counts_processes(value: Value) -> bool:
    return _is_called(value, _COUNT) or _spelling(value).endswith("device_count")


def is_setting(value: Value) -> bool:
    """An option of the run, such as `args.steps` or `config["seed"]`, as opposed to something computed."""
    made = value.origin
    if made is None:
        return isinstance(value, External) or (type(value) is Data and bool(value.names))
    if made.op in (ops.GETITEM, Op(".get")):
        return len(made.args) > 1 and isinstance(constant(made.args[1]), str)
    return isinstance(value, Attribute)


def seeds_torch(seeding: SeedSet) -> bool:
    return seeding.at.name.startswith(_TORCH_SEEDS)


def is_alike_on_all_ranks(seeding: SeedSet) -> bool:
    """Whether every process runs it, with a number that is made of constants and options alone."""
    at = seeding.at
    if at.const("device_specific", False) is not False or (at.name.startswith("accelerate.") and at.args[1:]):
        return False
    if (at.name.startswith("timm.") and len(at.inputs) > 1) or _hangs_on_the_rank(at):
        return False
    return all(
        not _is_called(each, _RANK)
        and (each.op in _NUMBERS or isinstance(each, Const) or is_setting(each) or _is_given_seed(each))
        for each in ancestors_through(seeding.seed, _NUMBERS)
    )


def _is_given_seed(value: Value) -> bool:
    """The argument of a function that sets the processes up itself was the same for all of them."""
    return isinstance(value, Argument) and hints.named(value, ("seed",))


def _hangs_on_the_rank(at: Site) -> bool:
    def tested(value: Value) -> Iterable[Value]:
        return inputs_of(value) if value.op in (ops.NOT, ops.AND, ops.OR, ops.IN, ops.GT, ops.LT) else ()

    return any(
        _is_called(each, {"rank", "main"}) for guard in at.guards for each in ancestors(guard.value, tested)
    )


def _spelling(value: Value) -> str:
    """The name of an attribute, of a library's function, or of an environment variable."""
    made = value.origin
    if made is None:
        return value.name if isinstance(value, External) else ""
    keys = [each.value for each in made.args[:2] if isinstance(each, Const) and isinstance(each.value, str)]
    return keys[0] if keys else made.name.rpartition(".")[2]


def _is_called(value: Value, vocabulary: Iterable[str]) -> bool:
    words = frozenset(vocabulary)
    return not words.isdisjoint(hints.spelled(_spelling(value))) or hints.named(value, words)


def _seeds_apart(program: Program, seeding: SeedSet, _: Value) -> bool:
    return seeds_torch(seeding) and not is_alike_on_all_ranks(seeding)


def _may_seed(program: Program, unseen: Unseen, _: Value) -> bool:
    is_known = any(each.at is unseen.at for each in program.events(SeedSet))
    return not is_known and any("seed" in word or word == "rng" for word in hints.words(unseen.at.name))


SEEDING_APART = Effect((SeedSet,), _seeds_apart, _may_seed)
"""Giving PyTorch's generator a seed that may differ between processes."""
