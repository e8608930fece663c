"""Which of the named random streams that a Flax module is given it draws from."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Dict, Value, contents_of, entries_of


def streams(given: Value) -> list[Value]:
    """One key, or those of a dict."""
    return list(contents_of(given)) if isinstance(given, Dict) else [given]


def streams_read(given: Value) -> list[Value]:
    """By `apply`. Beside other streams, `params` serves `init` alone."""
    keys = streams(given)
    unread = entries_of(given).get("params") if isinstance(given, Dict) else None
    if unread and len(keys) > 1:
        keys.remove(unread)
    return keys


def runs_without_noise(call: Call) -> bool:
    return call.const("deterministic") is True or False in (call.const("train"), call.const("training"))
