"""What a loop goes through: batches, epochs, plain repeats, or the settings of a sweep."""

from __future__ import annotations

from flake8_mlbugs.core.values.kinds import Const, List, Tuple, Value, constant, contents_of, exact_items
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.ops import Op

ROUNDING = (ops.ITEM, ops.ROUND, Op("math.ceil"), Op("math.floor"), Op("builtins.max"), Op("builtins.min"))
EPOCHS = frozenset({"epoch", "epochs", "nepoch", "nepochs"})
_PART_OF_AN_EPOCH = frozenset(
    {"step", "steps", "iter", "iters", "iteration", "iterations", "batch", "batches", "update", "updates"}
    | {"per", "len", "length", "size"}
)
_LOADERS = frozenset(
    {"loader", "dataloader", "batches", "trainloader", "testloader", "iter", "iterator", "dl"}
)
_EPOCH_COUNTERS = EPOCHS | {"ep"}
_RUNS = frozenset({"seed", "trial", "run", "fold", "size"})
_SETTINGS = _RUNS | {"lr", "config", "cfg", "name", "model", "fn", "method"}
_WRAPPERS = frozenset(
    {"builtins.enumerate", "builtins.iter", "builtins.zip", "itertools.islice"}
    | {"tqdm.tqdm", "rich.progress.track"}
)
_SCALING = frozenset({ops.FLOORDIV, ops.DIV, ops.ADD, *ROUNDING})


def iterated(loop: Loop) -> Value | None:
    """What a loop runs over, less `enumerate`, progress bars and the like. None for a `while`."""
    value = loop.iterable
    while value and value.origin and value.origin.name in _WRAPPERS:
        value = value.origin.first
    return value


def is_run_once(loop: Loop) -> bool:
    """By a written 1. A parameter's default is a setting, which is there to be changed."""
    bound = bound_of(loop)
    if not isinstance(bound, Const) or bound.value != 1:
        return False
    return not any(bound.node in each.function.default_nodes for each in loop.at.invocations if bound.node)


def bound_of(loop: Loop) -> Value | None:
    """The `n` of `range(n)` or `range(1, n + 1)`."""
    counted = iterated(loop)
    made = counted.origin if counted else None
    if not made or made.name != "builtins.range" or len(made.args) not in (1, 2):
        return None
    bound = made.args[-1]
    if bound.origin and bound.op == ops.ADD and constant(bound.origin.args[1]) == 1:
        return bound.origin.args[0]
    if (
        isinstance(bound, Const)
        and isinstance(bound.value, int)
        and made.args[1:]
        and constant(made.first) == 1
    ):
        return Const(bound.value - 1)
    return bound


def is_counted(loop: Loop) -> bool:
    """Over a `range` or `itertools.count`, perhaps inside a progress bar."""
    source = iterated(loop)
    return source is not None and ("builtins.range" in source.types or source.op == Op("itertools.count"))


def repeats(loop: Loop) -> bool:
    """A `while` or a counted loop, as opposed to one that goes through data, models or settings."""
    return loop.iterable is None or is_counted(loop)


def is_listed(loop: Loop) -> bool:
    """Over a list or tuple whose items are all in sight."""
    return exact_items(loop.iterable) is not None


def is_batch_loop(loop: Loop) -> bool:
    """Over a loader, or over the offsets or indices of batches."""
    source = iterated(loop)
    if source is None:
        return False
    if not source.origin or source.origin.name != "builtins.range":
        return is_loader(source)
    bound = bound_of(loop)
    while bound and bound.origin and bound.origin.args and bound.op in _SCALING:
        bound = bound.origin.args[0]
    return len(source.origin.args) == 3 or (bound is not None and bound.op == ops.LEN)


def names_epochs(names: tuple[str, ...]) -> bool:
    """`num_epochs` does, and `steps_per_epoch` does not."""
    words = {word for name in names for word in hints.words(name)}
    return not words.isdisjoint(EPOCHS) and words.isdisjoint(_PART_OF_AN_EPOCH)


def is_epoch_loop(loop: Loop, inside: Site | None = None) -> bool:
    """By what its counter or its bound is called. The test of a `while` is read off a site `inside` it."""
    if loop.iterable is None:
        tests = inside.guards_within(loop) if inside else ()
        compared = tests[0].value.origin if tests else None
        return compared is not None and any(names_epochs(each.names) for each in compared.args)
    if loop.item and hints.named(loop.item, _EPOCH_COUNTERS) and is_counted(loop):
        return True
    bound = bound_of(loop)
    return bound is not None and names_epochs(bound.names)


def repeats_a_pass(outer: Loop, inner: Loop) -> bool:
    """Whether each round of `outer` goes through the data of `inner` again, whatever they are called."""
    data = iterated(inner)
    if data is None or is_counted(inner):
        return False
    return is_counted(outer) or (not isinstance(data, (Tuple, List)) and not outer.spans(data.born))


def is_sweep(loop: Loop) -> bool:
    """Through a few settings, models or runs: they are listed, or the item is named for one."""
    item = loop.item
    if is_listed(loop):
        return True
    if item is None:
        return False
    if item.op == ops.COUNTER:
        return hints.named(item, _RUNS)
    return any(hints.named(each, _SETTINGS) for each in (item, *contents_of(item)))


def is_loader(value: Value) -> bool:
    return roles.LOADER in value.types or hints.named(value, _LOADERS)


def is_over_layers(loop: Loop) -> bool:
    """Through a network's modules or parameters."""
    source = iterated(loop)
    return bool(
        source and source.origin and source.origin.name.endswith(("modules", "children", "parameters"))
    )
