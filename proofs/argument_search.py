"""Finds the calls of a library function that work, with one more argument or a wider one."""

import contextlib
import inspect
import itertools
import re
import warnings
from functools import partial

SAMPLES = (
    *("xp.ones((2, 3))", "xp.ones((3,))", "xp.ones((4, 2, 3))", "xp.ones((3, 3))", "xp.ones((3, 1))"),
    *("xp.ones((2, 3)) > 0", "xp.ones((4, 2, 3)) > 0", "xp.zeros((3,), dtype=whole)", "[[0.0] * 3] * 2"),
    *("[xp.ones((2, 3)), xp.ones((2, 3))]", "2", "1", "0", "-1", "True", "None", "(2, 3)", "(1, 0)", "(5,)"),
    *("(float, 2)", "'F'"),
)
_KEYWORD = re.compile(r"(\w+)=")


def keywords_of(function):
    """From the signature; PyTorch's built-in functions have theirs in the first lines of the docstring."""
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return sorted(set(_KEYWORD.findall((function.__doc__ or "").split("Args:")[0][:400])))


def working_calls(callee, namespace, then="", run=lambda thunk: thunk()):
    """{source: real shape}. `then` follows each call, as the input of a layer follows its constructor."""
    keywords = [each for each in keywords_of(eval(callee, namespace)) if each != "self"]

    def tried(calls):
        found = {}
        for args in calls:
            source = f"{callee}({', '.join(args)}){then}"
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found[args] = source, tuple(run(partial(eval, source, namespace)).shape)
        return found

    for count in range(4):
        choices = SAMPLES if count < 3 else (*SAMPLES[:3], SAMPLES[5], SAMPLES[7], "2", "1")
        if found := tried(itertools.product(choices, repeat=count)):
            break
    starts = {}
    for args, (_, shape) in found.items():
        starts.setdefault(shape, args)
    fillers = [(), *((each,) * count for each in ("None", "1") for count in (1, 2, 3))]
    extras = [(*filler, each) for filler in fillers for each in SAMPLES]
    extras += [(f"{name}={each}",) for name in keywords for each in SAMPLES]
    found |= tried((*args, *more) for args in list(starts.values())[:2] for more in extras)
    return dict(found.values())
