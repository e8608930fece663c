"""What rows can say of small libraries. A package's rows come into force when it is imported."""

from __future__ import annotations

from collections.abc import Mapping

from flake8_mlbugs.core.run.registry import split

_OPTIMIZER = {"like": "torch.optim.Optimizer"}

_EACH_BATCH = {"called": "each-batch"}
ROWS: dict[str, Mapping[str, object]] = {
    "bitsandbytes": dict.fromkeys(
        split("bitsandbytes.optim.{,Paged}{Adam,AdamW,Lion}{,8bit,32bit}"), _OPTIMIZER
    ),
    "dassl": {
        "dassl.optim.build_optimizer": {"returns": "optimizer", "of": "0"},
        "dassl.optim.build_lr_scheduler": {"returns": "scheduler", "of": "0"},
        **{
            f"dassl.engine.{trainer}.{name}": row
            for trainer in ("TrainerX", "TrainerXU", "SimpleTrainer")
            for name, row in {
                "forward_backward": _EACH_BATCH,
                "model_backward_and_update": {"does": ["clear(optim)", "backward(0)", "step(optim)"]},
                "update_lr": {"does": ["step(sched)"]},
            }.items()
        },
    },
    "detectron2": dict.fromkeys(split("detectron2.engine.{Simple,AMP,Default}Trainer.run_step"), _EACH_BATCH),
    "huggingface_hub": {
        name: {"does": []} for name in split("huggingface_hub.save_torch_{model,state_dict}")
    },
    "lion_pytorch": {"lion_pytorch.Lion": _OPTIMIZER},
    "prodigyopt": {"prodigyopt.Prodigy": _OPTIMIZER},
}
