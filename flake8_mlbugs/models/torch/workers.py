"""The worker processes of a loader. Each starts from a copy of the data set."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Const, Data, Object, Value, constant, contents_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import GENERATORS, STREAM, ReadByWorkers
from flake8_mlbugs.models.torch.data import LOADER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@method(LOADER, "__init__")
def _loader(vm: Interpreter, call: Call) -> None:
    if (made := call.args[0].arguments) and not made.rest:
        workers = made.args[5] if len(made.args) > 5 else made.keywords.get("num_workers")
        read_by_workers(vm, made, made.first, workers, made["worker_init_fn"])


def read_by_workers(
    vm: Interpreter, at: Call, data: Value, workers: Value | None, start: Value | None = None
) -> None:
    """Have one worker run as an entry point of its own, where the copies may matter."""
    if workers is None or all(constant(each, 2) in (None, 0, 1) for each in workers.options()):
        return
    for dataset in ancestors(data, _wrapped):
        if isinstance(dataset, Object) and dataset.cls:
            streams = STREAM in dataset.types
            if streams or any(vm.calls.get(op) for op in GENERATORS):
                reader = find_member(vm, dataset.cls.lineage, "__iter__" if streams else "__getitem__")
                if isinstance(reader, Function):
                    vm.postponed.append((reader, partial(_work, vm, at, dataset, workers, reader, start)))


def _wrapped(data: Value) -> list[Value]:
    """What a choice, a `Subset` or a `ConcatDataset` stands for."""
    if isinstance(data, Object) and data.cls:
        return []
    return [data.arguments.first] if roles.DATASET in data.types and data.arguments else contents_of(data)


def _work(
    vm: Interpreter, at: Call, dataset: Object, workers: Value, reader: Function, start: Value | None
) -> None:
    vm.budget.begin_in_detail()
    here = vm.new_call(reader.node, ops.UNNAMED, [])
    if start and not isinstance(start, Const):
        vm.invoke(start, [Data(vm.new_call(reader.node, ops.WORKER, []), ("builtins.int",))], here)
    if STREAM in dataset.types:
        item = vm.element(vm.call_method(dataset, "__iter__", here), here)
    else:
        item = vm.item(dataset, Data(None, ("builtins.int",)), reader.node)
    vm.emit(ReadByWorkers(at, dataset, workers, here.entry, item))
