from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Forward
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import forwards_behind
from flake8_mlbugs.queries.values import Attribute, Call, constant, inputs_of
from flake8_mlbugs.rules.base import Report, rule

_TRANSFERS = ("item", "cpu", "cuda", "to")
_CREATORS = (ops.NEW, ops.RANDOM, ops.ARANGE, ops.LINSPACE, ops.EYE)


@rule("MLB802", Level.OPT_IN)
def needless_device_transfer(program: Program) -> Iterator[Report]:
    """Data crosses between host and device one element at a time, or on every forward pass.

    Each `.item()` or `.cpu()` makes the host wait until the GPU has finished, and each `.to(device)` is a
    copy with a fixed cost. Move a tensor once, and create it on the device where it is used.

    ## Example
    ```python
    scores = torch.softmax(model(x), dim=1)[:, 1]
    values = []
    for i in range(len(scores)):
        values.append(scores[i].item())
    ```

    ## Fix
    ```python
    scores = torch.softmax(model(x), dim=1)[:, 1]
    values = scores.tolist()
    ```

    ## When to ignore
    When the code runs on the CPU only, or the loop is short and runs once.
    """
    for call in program.calls(ops.ITEM, ops.TO):
        if not call.is_method or call.name not in _TRANSFERS:
            continue
        if (loop := _loop_over_elements(call)) and not program.events(Forward, loop):
            yield Report(
                call,
                f".{call.name}() runs for each element of a tensor, and on a GPU each call is a wait or a "
                "copy; move the whole tensor once, before the loop, or use .tolist()",
                [(loop.at, "this goes through the elements")],
                cause=loop.at,
            )
        elif (
            (made := _built_on_the_host(call))
            and made.running_function
            and made.running_function.name == "forward"
        ):
            yield Report(
                made,
                f"{made.name}(...) is built on the CPU and copied to the device on every forward pass; "
                "pass device= to it, or keep it with register_buffer",
            )


def _loop_over_elements(call: Call) -> Loop | None:
    """The innermost loop, if it picks the receiver out of a network's output that was there before."""
    loop = next(iter(call.loops), None)
    picked = call.first.origin
    if not loop or not loop.iterable or not picked or picked.op not in (ops.GETITEM, ops.ELEMENT):
        return None
    whole = picked.first
    if call.first is not loop.item and not any(each is loop.item for each in picked.args[1:]):
        return None
    if loop.spans(whole.born) or not (roles.TENSOR in whole.types or whole.is_duck):
        return None
    on_host = any(each.origin and each.origin.name == "cpu" for each in (whole, *inputs_of(whole)))
    return loop if not on_host and forwards_behind(whole, differentiable=False) else None


def _built_on_the_host(move: Call) -> Call | None:
    made, target = move.first.origin, move["device"]
    if not made or made.op not in _CREATORS or not made.name.startswith("torch.") or made["device"]:
        return None
    names_a_device = target is not None and (
        hints.named(target, hints.DEVICE) or "cuda" in str(constant(target))
    )
    is_attribute = isinstance(target, Attribute) and target.name == "device"
    return made if move.name == "cuda" or names_a_device or is_attribute else None
