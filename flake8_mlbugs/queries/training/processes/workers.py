"""Whether the workers of a loader, which each get a copy of the data set, come out with the same items."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Choice,
    Data,
    List,
    Object,
    Tuple,
    Value,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import DRAWS, GENERATORS, STREAM, ReadByWorkers, Unseen
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths import Effect, Never, Reason, inside, iterated
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.processes.ranks import is_setting
from flake8_mlbugs.queries.values.settings import shipped_values

_WORKER_INFO = Op("torch.utils.data.get_worker_info"), Op("torch.utils.data._utils.worker.get_worker_info")
_OWN_PROCESS = tuple(map(Op, split("os.getpid torch.initial_seed multiprocessing.current_process")))
_METHODS = (
    "random rand randn randint integers normal standard_normal uniform choice choices permutation shuffle "
    "sample randrange gauss beta binomial poisson exponential gamma multinomial dirichlet random_sample "
    "normal_ uniform_ random_ bernoulli_ getrandbits permuted"
)
_FUNCTIONS = tuple(map(Op, split("torch.{randperm,multinomial,normal,bernoulli,poisson}")))
_DRAWING = (*DRAWS, *_FUNCTIONS, *(Op(f".{name}") for name in _METHODS.split()))
_SEEDING = tuple(map(Op, split(".{seed,manual_seed,set_state,setstate}")))
_PASSING = frozenset(
    split("builtins.{iter,enumerate,zip,map,filter,reversed} itertools.{islice,cycle,chain} tqdm.tqdm")
)
_FILES = (*map(Op, split("builtins.open {gzip,bz2,lzma,io}.open .open {torch,numpy}.load")), ops.READ)
_FORMATS = ("pyarrow.", "h5py.", "tarfile.", "zipfile.", "jsonlines.", "PIL.", "cv2.", "torchaudio.")
_TEXT = tuple(
    map(Op, split(".{read,readlines,splitlines,split,read_text,glob,rglob,iterdir,iterrows,itertuples}"))
)


def has_several_workers(program: Program, reading: ReadByWorkers) -> bool:
    """False if the number is a setting, and the project ships it as 0 or 1."""
    shipped = shipped_values(program, reading.workers, reading.at)
    return not shipped or any(each not in (0, 1) for each in shipped)


def never_told_apart(program: Program, reading: ReadByWorkers) -> Never | None:
    """The proof that a worker does nothing to the data set that hangs on which worker it is."""

    def asks(_: Program, call: Call, dataset: Value) -> bool:
        info = call.result
        if _is_start_hook(call):
            # To seed the global generators there does nothing to the data set.
            return isinstance(info, Data) and "dataset" in info.vars
        return True

    def may_ask(_: Program, unseen: Unseen, dataset: Value) -> bool:
        call = unseen.at
        if unseen.reason is Reason.REPEATS:
            return False  # this very run has been through that code
        is_given = any(each is dataset or each.op == ops.WORKER for each in call.inputs)
        return (
            unseen.reason.is_limit or is_given or not {"worker", "workers"}.isdisjoint(hints.words(call.name))
        )

    effect = Effect((*_WORKER_INFO, *_OWN_PROCESS), asks, may_ask)
    return program.never(effect, of=reading.dataset, between=inside(reading.run, reading.at))


def _is_start_hook(at: Site) -> bool:
    return any(each.op == ops.WORKER for each in at.invocations[-1].arguments.values())


def copied_draw(program: Program, reading: ReadByWorkers) -> tuple[Call, Value] | None:
    """A draw from a generator that was made before the workers were, and that generator."""
    seeded = {each.first for each in program.calls_in(reading.run, *_SEEDING)}
    for draw in program.calls_in(reading.run, *_DRAWING):
        generator = _generator_of(draw)
        if generator and generator.born < reading.run.born and seeded.isdisjoint((generator, draw.first)):
            return draw, generator
    return None


def _generator_of(draw: Call) -> Value | None:
    given = draw.keywords.get("generator") or (draw.first if draw.is_method else Data())
    for each in given.options():
        made = each.origin
        if made and made.op == Op(".manual_seed"):
            each = made.first
        if each.op in GENERATORS:
            return each
    return None


def replays_its_source(program: Program, reading: ReadByWorkers) -> bool:
    """Whether a stream goes through data that is known not to share itself out among workers."""
    run = reading.run
    if STREAM not in reading.dataset.types or _is_its_own_iterator(reading.dataset):
        return False
    if any(STREAM in each.types for held in contents_of(reading.dataset) for each in held.options()):
        return False  # the stream that it wraps may share itself out
    parts = list(ancestors(reading.item, partial(_since, run.born)))
    made = [each.origin for each in parts if each.origin and each.origin.inside(run)]
    passes = [each for each in made if each.op == ops.ELEMENT]
    outermost = [each for each in passes if not _follows(each, passes, run.born)]
    rounds = [each for each in program.events(Loop, run) if each.loops[-1] is each]
    is_listed = reading.item.born < run.born or any(sequence_of(iterated(each)) for each in rounds)
    if not (outermost or is_listed) or any(each.iterable is None for each in rounds):
        # What is drawn afresh, or comes from a queue or an environment, differs between the workers.
        if _draws_afresh(program, reading) or any(each.unseen for each in made):
            return False
    opened = set(
        ancestors(Tuple(tuple(value for each in made if _opens_a_file(each) for value in each.inputs)))
    )
    is_counted = any(each.op in (ops.COUNTER, ops.UNSTABLE) for each in parts)
    return bool(outermost or is_listed or is_counted) and all(
        each.result in opened or _is_plain(program, each.first) for each in outermost
    )


def _is_its_own_iterator(dataset: Object) -> bool:
    """Its items come from `__next__`, which a run of `__iter__` does not show."""
    return dataset.cls is not None and any("__next__" in each.pending for each in dataset.cls.lineage)


def _opens_a_file(call: Call) -> bool:
    made = call.first.origin if call.is_method else None
    return call.op in _FILES or (made or call).name.startswith(_FORMATS)


def _since(born: int, value: Value) -> Iterable[Value]:
    return inputs_of(value) if value.born > born or isinstance(value, Tuple) else ()


def _follows(call: Call, passes: list[Call], since: int) -> bool:
    """Whether it goes through something that was made of an item of another pass."""
    return any(each.origin in passes for each in ancestors(call.first, partial(_since, since)))


def _draws_afresh(program: Program, reading: ReadByWorkers) -> bool:
    return any(
        not (generator := _generator_of(each)) or not generator.origin or not generator.origin.inputs
        for each in program.calls_in(reading.run, *_DRAWING, Op(".sample"))
    )


def _is_plain(program: Program, source: Value) -> bool:
    """A list, an array, a file or an option, as opposed to another library's stream."""
    return all(
        _is_plain_itself(program, each) for each in ancestors(source, _passed_on) if not _passed_on(each)
    )


def _passed_on(value: Value) -> list[Value]:
    made = value.origin
    if isinstance(value, Choice):
        return list(value.options())
    if made is None or isinstance(value, List) or is_setting(value):
        return []
    return made.args[:1] if made.name in _PASSING or made.op in (ops.GETITEM, Op(".__enter__")) else []


def _is_plain_itself(program: Program, value: Value) -> bool:
    made = value.origin
    if sequence_of(value) or value.op in _TEXT or (made and _opens_a_file(made)) or roles.is_table(value):
        return True
    if roles.HUB_DATA in value.types:
        return "datasets.Dataset" in value.types
    if isinstance(value, Attribute):
        return not isinstance(value.owner, Object) and is_setting(value)
    if made is None or made.unseen or roles.DATASET in value.types or roles.LOADER in value.types:
        return False
    return not set(roles.ARRAYS).isdisjoint(value.types) or program.models.is_transparent(made.name)
