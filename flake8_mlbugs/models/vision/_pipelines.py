"""What the libraries of image transforms have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value, constant, sequence_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import SAMPLE_TRANSFORM
from flake8_mlbugs.models.torch.containers import in_turn

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

RANDOM = "<random-transform>"
COIN = "<transform-that-only-tosses-a-coin>"
PIPELINE = "<transform-pipeline>"
TO_TENSOR = "<transform-to-a-tensor>"

registry.declare_class([RANDOM, PIPELINE, TO_TENSOR], bases=SAMPLE_TRANSFORM)
registry.declare_class(COIN, bases=RANDOM, params="p")


def applied(
    vm: Interpreter, step: Value, image: Value, call: Call, other: Callable[[Value, Value], Value]
) -> Value:
    """The operation AUGMENT or IMAGE_TRANSFORM of each step, with the transform as the call's layer.

    `other` applies a step that is not the library's own.
    """
    if not isinstance(step, Object) or step.cls or SAMPLE_TRANSFORM not in step.types or not step.arguments:
        return other(step, image)
    if PIPELINE in step.types:
        steps = sequence_of(step.arguments.first)
        if steps is None:
            return Data(vm.new_call(call.node, ops.IMAGE_TRANSFORM, [image]))
        return in_turn(vm, steps.items, image, call, lambda each, held: applied(vm, each, held, call, other))
    made = vm.new_call(call.node, ops.AUGMENT if _is_random(step) else ops.IMAGE_TRANSFORM, [image])
    made.name, made.layer = step.types[0], step
    return vm.derive(made, (roles.TENSOR,) if TO_TENSOR in step.types or roles.TENSOR in image.types else ())


def moved_along(vm: Interpreter, mask: Value, leader: Value, call: Call) -> Data:
    """The mask of a joint call. Its origin is as old as that call, so the call's own draws are younger."""
    made = vm.new_call(call.node, ops.MOVED_ALONG, [mask], {"leader": leader})
    made.born = call.born
    return vm.derive(made, ())


def _is_random(step: Object) -> bool:
    chance = step.arguments.const("p", 0.5) if step.arguments else UNKNOWN
    if COIN in step.types:
        return chance not in (0, 1, UNKNOWN)
    # `RandomRotation(0)` and `ColorJitter(0, 0)` are how a shared pipeline is switched off.
    given = step.arguments.inputs if step.arguments else ()
    is_idle = bool(given) and all(constant(each) == 0 for each in given)
    return RANDOM in step.types and chance != 0 and not is_idle
