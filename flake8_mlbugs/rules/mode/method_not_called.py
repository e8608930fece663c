from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Discarded, NotCalled
from flake8_mlbugs.findings import Fix, Level
from flake8_mlbugs.queries.fixes import call_library_method, call_own_method
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.values import Method
from flake8_mlbugs.rules.base import Report, rule

_CONSEQUENCES = {
    "eval": "the model stays in train mode",
    "train": "the model's mode does not change",
    "zero_grad": "the gradients are not cleared",
    "step": "nothing is updated",
    "backward": "no gradients are computed",
    "cuda": "the model stays where it is",
}


@rule("MLB048", Level.ERROR)
def method_not_called(program: Program) -> Iterator[Report]:
    """`model.eval`, `optimizer.step`, `loss.backward` or the like is named but not called.

    Without its parentheses the statement only looks the method up. It raises nothing and does nothing.

    ## Example
    ```python
    optimizer.zero_grad()
    loss.backward()
    optimizer.step
    ```

    ## Fix
    ```python
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    ```

    ## When to ignore
    When a notebook cell is meant to display the method.
    """
    named: list[tuple[Site, str, Fix | None]] = [
        (each.at, each.name, call_library_method(program, each.at, each.owner, each.name))
        for each in program.events(NotCalled)
    ]
    for each in program.events(Discarded):
        if isinstance(each.value, Method) and (name := getattr(each.at.node, "attr", "")) in _CONSEQUENCES:
            named.append((each.at, name, call_own_method(each.at, each.value)))
    for at, name, fix in named:
        text = quote(at.node, name)
        yield Report(at, f"{text} is named but not called, so {_CONSEQUENCES[name]}; write {text}()", fix=fix)
