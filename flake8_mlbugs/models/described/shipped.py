"""Small libraries that rows describe in full. A package's rows come into force when it is imported."""

from __future__ import annotations

from flake8_mlbugs.core.run.registry import split

_OPTIMIZER = {"like": "torch.optim.Optimizer"}

ROWS: dict[str, dict[str, dict[str, str]]] = {
    "bitsandbytes": dict.fromkeys(
        split("bitsandbytes.optim.{,Paged}{Adam,AdamW,Lion}{,8bit,32bit}"), _OPTIMIZER
    ),
    "lion_pytorch": {"lion_pytorch.Lion": _OPTIMIZER},
    "prodigyopt": {"prodigyopt.Prodigy": _OPTIMIZER},
}
