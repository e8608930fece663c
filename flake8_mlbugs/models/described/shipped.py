"""What rows can say of small libraries. A package's rows come into force when it is imported."""

from __future__ import annotations

from collections.abc import Mapping

from flake8_mlbugs.core.run.registry import split

_OPTIMIZER = {"like": "torch.optim.Optimizer"}

ROWS: dict[str, Mapping[str, object]] = {
    "bitsandbytes": dict.fromkeys(
        split("bitsandbytes.optim.{,Paged}{Adam,AdamW,Lion}{,8bit,32bit}"), _OPTIMIZER
    ),
    "huggingface_hub": {
        name: {"does": []} for name in split("huggingface_hub.save_torch_{model,state_dict}")
    },
    "lion_pytorch": {"lion_pytorch.Lion": _OPTIMIZER},
    "prodigyopt": {"prodigyopt.Prodigy": _OPTIMIZER},
}
