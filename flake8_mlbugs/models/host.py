"""What Python and NumPy do on the host, unseen by a trace: random numbers, clocks and output."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import Appended
from flake8_mlbugs.core.run.registry import Handler, function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, Const, Dict, contents_of
from flake8_mlbugs.domain.events import TRACE, Host, HostCall, Tracing
from flake8_mlbugs.domain.tracers import traced
from flake8_mlbugs.models.readers import LOGGER
from flake8_mlbugs.source.syntax import quote

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_NUMPY_DRAWS = split(
    "random normal uniform choice permutation shuffle standard_normal beta binomial poisson exponential "
    "gamma dirichlet laplace gumbel lognormal multinomial multivariate_normal geometric"
)
_LEGACY_DRAWS = split("rand randn randint random_sample")
_PYTHON_DRAWS = split(
    "random uniform randint randrange choice choices sample shuffle gauss normalvariate betavariate "
    "expovariate getrandbits"
)
_GENERATORS = frozenset(split("numpy.random.{default_rng,Generator,RandomState} random.Random"))
_SEEDS = split("numpy.random.seed random.seed")


def observe(kind: Host) -> Handler:
    """A handler that notes a host call under a trace, and leaves the result to the other models."""

    def note(vm: Interpreter, call: Call) -> None:
        if call.ambient.get(TRACE):
            label = quote(getattr(call.node, "func", None), call.name)
            # The other models may rewrite the call, so the note keeps a copy.
            seen = call.with_args(list(call.args))
            seen.name, seen.is_method = call.name, call.is_method
            vm.emit(HostCall(seen, kind, label))

    return note


_note_draw = observe(Host.RANDOM)


@function([f"numpy.random.{name}" for name in (*_NUMPY_DRAWS, *_LEGACY_DRAWS)], first=True)
@function([f"random.{name}" for name in _PYTHON_DRAWS], first=True)
def _global_draw(vm: Interpreter, call: Call) -> None:
    if (trace := call.ambient.get(TRACE)) and not trace.seeded:
        _note_draw(vm, call)


@function(_SEEDS, first=True)
def _seed(vm: Interpreter, call: Call) -> None:
    """Numbers drawn after a fixed seed inside the function are constants by design."""
    if (trace := call.ambient.get(TRACE)) and isinstance(call.first, Const):
        trace.seeded = True


@method("numpy.random.Generator", [*_NUMPY_DRAWS, "integers"], first=True)
@method("numpy.random.RandomState", [*_NUMPY_DRAWS, *_LEGACY_DRAWS], first=True)
@method("random.Random", _PYTHON_DRAWS, first=True)
@method(ANY, sorted({*_NUMPY_DRAWS, *_LEGACY_DRAWS, *_PYTHON_DRAWS, "integers"}), first=True)
def _generator_draw(vm: Interpreter, call: Call) -> None:
    trace, made = call.ambient.get(TRACE), call.first.origin
    if trace and made and made.name in _GENERATORS and (not made.inputs or trace.made_outside(call.first)):
        _note_draw(vm, call)


function("uuid.uuid4 os.urandom secrets.{randbits,randbelow}", first=True)(_note_draw)
function(
    "time.{time,perf_counter,monotonic,process_time}{,_ns} datetime.datetime.{now,utcnow,today} "
    "timeit.default_timer",
    first=True,
)(observe(Host.CLOCK))
function("builtins.print {,absl.}logging.{debug,info,warning} tqdm.tqdm.write wandb.log", first=True)(
    observe(Host.OUTPUT)
)
method(LOGGER, "debug info warning", first=True)(observe(Host.OUTPUT))


@method("builtins.dict", "update", first=True)
def _note_entries(vm: Interpreter, call: Call) -> None:
    """Under a trace, what `update` stores in an outer dict is a side effect like any other."""
    if call.ambient.get(TRACE):
        given = [
            each for entries in call.args[1:] if isinstance(entries, Dict) for each in contents_of(entries)
        ]
        for value in (*given, *call.keywords.values()):
            if traced(value, call, [Tracing.RECORDED]):
                vm.emit(Appended(call, call.first, value))
                return
