"""The samplers whose order hangs on `set_epoch`: PyTorch's, the project's own, and those inside wrappers."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from flake8_mlbugs.core.flow.guards import guards_for
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Choice, External, Object, Value, constant, contents_of
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import EPOCH_SEEDED
from flake8_mlbugs.domain.identities import stuck_in
from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.source.syntax import called_name, nodes_in

_SEEDING = frozenset({"manual_seed", "seed", "default_rng", "RandomState", "Random", "PCG64"})
_DRAWING = frozenset(
    {"randperm", "multinomial", "shuffle", "permutation", "choice", "choices", "sample", "randint", "rand"}
    | {"random", "random_", "randrange", "integers"}
)
_RESTORING = ("__init__", "set_epoch", "load_state_dict", "__setstate__")


def shuffling_samplers(loader: Value) -> list[Object]:
    """The samplers behind a loader that repeat their order until they are told another epoch."""
    return [each for each in ancestors(loader, _wrapped) if isinstance(each, Object) and _repeats(each)]


def epoch_attributes(sampler: Value) -> set[str]:
    """Where a sampler keeps what `set_epoch` tells it."""
    cls = sampler.cls if isinstance(sampler, Object) else None
    own = {name for each in _methods(cls, "set_epoch") for name in _written(each)} if cls else set()
    return own | {"epoch"} if EPOCH_SEEDED in sampler.types else own


def is_rebuilt_alike(sampler: Object, epochs: Loop) -> bool:
    """Whether one that is made anew for each epoch starts from the same seed, and from epoch 0."""
    made, cls = sampler.arguments, sampler.cls
    if made is None or EPOCH_SEEDED not in sampler.types:
        return False
    if cls:
        making, run = _methods(cls, "__init__"), _iteration(cls)
        if _calls(making, {"set_epoch"}) or _calls(run, _SEEDING):
            return False
        if _own_attributes(making, ast.Store) & {"epoch", "seed"}:
            return False
    elif made.const("seed") is not UNKNOWN:
        return True
    seed = made["seed"]
    given = [made["dataset"], *([seed] if seed else [])]
    return not made.open_keywords and all(each and stuck_in(each, [epochs]) for each in given)


def _wrapped(value: Value) -> Iterable[Value]:
    if isinstance(value, Choice):
        return value.options()
    if not isinstance(value, Object) or EPOCH_SEEDED in value.types:
        return ()
    if value.cls and roles.LOADER not in value.types:
        run = _iteration(value.cls)
        if _calls(run, _DRAWING | {"set_epoch"}):
            return ()
        read = _own_attributes(run)
        return [each for each in contents_of(value) if not read.isdisjoint(each.names)]
    made = value.arguments
    return [each for name in ("sampler", "batch_sampler") if made and (each := made[name])]


def _repeats(sampler: Object) -> bool:
    made, cls = sampler.arguments, sampler.cls
    if EPOCH_SEEDED in sampler.types and not (made and _may_shuffle(made)):
        return False
    if cls is None:
        return EPOCH_SEEDED in sampler.types
    epoch, run = epoch_attributes(sampler), _iteration(cls)
    if not epoch or roles.LOADER in sampler.types or constant(sampler.vars.get("shuffle"), True) is False:
        return False
    changed = _changed_later(cls)
    if epoch & changed or _calls(run, {"set_epoch"}) or any(map(_is_sampler, contents_of(sampler))):
        return False
    seeds, draws = _calls(run, _SEEDING), _calls(run, _DRAWING)
    if not seeds:
        return EPOCH_SEEDED in sampler.types and not draws and (not run or bool(_calls(run, {"__iter__"})))
    read = [_own_attributes(_with_sources(each.args, run)) for each in seeds]
    return all(each & epoch and not each & changed for each in read) and all(
        _is_seeded(cls, each, seeds) for each in draws
    )


def _may_shuffle(made: Call) -> bool:
    """With `shuffle=args.shuffle` it does on one configuration."""
    given = made["shuffle"]
    return made.const("shuffle", True) is True or (
        given is not None and any(each.is_setting for each in guards_for(given, True))
    )


def _is_sampler(value: Value) -> bool:
    """A sampler that deals out the order of another is as fresh as that one."""
    return any(name.endswith("Sampler") for name in value.types) or "sampler" in value.names


def _is_seeded(cls: Class, draw: ast.Call, seeds: list[ast.Call]) -> bool:
    """It uses a generator of its own, or a global one that was seeded."""
    owner = ast.unparse(draw.func).rpartition(".")[0]
    is_library = isinstance(cls.module.vars.get(owner.partition(".")[0]), External) and "(" not in owner
    if owner and not is_library:
        return True
    seeded = {ast.unparse(each.func).rpartition(".")[0] for each in seeds if "seed" in called_name(each)}
    return owner in seeded or any(each.arg == "generator" for each in draw.keywords)


def _methods(cls: Class, name: str) -> list[ast.stmt]:
    """The nearest definition of a method, and those that it reaches through `super()`."""
    found: list[ast.stmt] = []
    for each in cls.lineage:
        if own := each.pending.get(name):
            found += own
            if not _calls(own, {name}):
                break
    return found


def _iteration(cls: Class) -> list[ast.stmt]:
    """`__iter__`, and the methods that it uses."""
    run = _methods(cls, "__iter__")
    for method in run:
        used = (each for name in sorted(_own_attributes([method])) for each in _methods(cls, name))
        run += [each for each in used if each not in run]
    return run


def _changed_later(cls: Class) -> set[str]:
    """The attributes that a sampler moves on by itself."""
    return {
        name
        for each in cls.lineage
        for method in each.node.body
        if isinstance(method, ast.FunctionDef) and method.name not in _RESTORING
        for name in digest_of(each.module.source, method).writes
    }


def _calls(code: Iterable[ast.AST], names: Iterable[str]) -> list[ast.Call]:
    return [each for each in nodes_in(code) if isinstance(each, ast.Call) and called_name(each) in names]


def _own_attributes(code: Iterable[ast.AST], use: type[ast.expr_context] = ast.Load) -> set[str]:
    return {
        each.attr
        for each in nodes_in(code)
        if isinstance(each, ast.Attribute)
        and isinstance(each.ctx, use)
        and getattr(each.value, "id", "") == "self"
    }


def _written(method: ast.stmt) -> set[str]:
    return _own_attributes([method], ast.Store)


def _with_sources(expressions: list[ast.expr], run: list[ast.stmt]) -> list[ast.expr]:
    """Expressions, and what is assigned to the variables in them."""
    names = {each.id for each in nodes_in(expressions) if isinstance(each, ast.Name)}
    return expressions + [
        each.value
        for each in nodes_in(run)
        if isinstance(each, ast.Assign) and getattr(each.targets[0], "id", "") in names
    ]
