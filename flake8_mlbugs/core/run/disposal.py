"""Takes a finished run apart, so that reference counts free it. The cycle collector takes thrice as long."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import Assumption
from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.values.kinds import Entity

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def dispose(vm: Interpreter) -> None:
    """Nothing of the run may be used afterwards. A cycle that is missed here is left to the collector."""
    for notes, calls in (*vm.set_aside, (vm.notes, vm.calls)):
        for same_op in calls.values():
            for call in same_op:
                if result := call.result:
                    if result.shape:
                        result.shape.dispose()
                    if isinstance(result, Entity):
                        result.vars.clear()
                call.result = call.args = call.context = None  # type: ignore[assignment]
        for built in notes.get(Constructed, ()):
            built.instance.vars.clear()
            built.at.result = None
    for each in vm.lists:
        each.vars.clear()
    nodes = vm.starts
    for node in nodes:
        nodes += node.successors
        node.successors = node.predecessors = ()
        if type(node) is Assumption:
            for guard in node.guards:
                guard.value.structure = guard.key = None
    for value in vm.placeholders:
        del value.owner, value.origin
    for notes, _ in (*vm.set_aside, (vm.notes, vm.calls)):
        for same_kind in notes.values():
            for note in same_kind:
                vars(note).clear()
    for part in (*vm.regions, *vm.defined, *vm.modules.values(), vm.holdings, vm):
        vars(part).clear()
