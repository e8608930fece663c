from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import OwnLoss
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import tokens
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB311", Level.ERROR)
def loss_ignores_item_count(program: Program) -> Iterator[Report]:
    """A `compute_loss` ignores `num_items_in_batch` while gradients are accumulated.

    Since Transformers 4.46, if the model's `forward` takes `**kwargs` and the batch has `labels`, `Trainer`
    does not divide the loss by `gradient_accumulation_steps`. It expects a sum that was divided by
    `num_items_in_batch`. A mean over each micro-batch makes the gradient and the logged loss that many times
    too large, so clipping acts on nearly every step. Causal models take `**kwargs` since 4.46, and encoders
    such as BERT by version 5.

    It is not reported where the project's `TrainingArguments` or config files ask for no accumulation, or
    where its `requirements.txt`, `pyproject.toml` or `setup.py` pins an earlier version.

    ## Example

    ```python
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    class MyTrainer(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            return model(input_ids=inputs["input_ids"], labels=inputs["labels"]).loss

    model = AutoModelForCausalLM.from_pretrained("gpt2")
    args = TrainingArguments("out", gradient_accumulation_steps=8)
    MyTrainer(model, args, train_dataset=dataset).train()
    ```

    ## Fix

    ```python
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    class MyTrainer(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            return model(**inputs, num_items_in_batch=num_items_in_batch).loss

    model = AutoModelForCausalLM.from_pretrained("gpt2")
    args = TrainingArguments("out", gradient_accumulation_steps=8)
    MyTrainer(model, args, train_dataset=dataset).train()
    ```

    To keep a mean, set `self.model_accepts_loss_kwargs = False` after `super().__init__()`. Recent versions
    also have the class attribute `loss_is_scaled_for_ga = False`.

    ## When to ignore

    When the installed Transformers is one in which the model's `forward` takes no `**kwargs`.
    """
    for loss in program.events(OwnLoss):
        if tokens.ignores_the_item_count(loss) and tokens.leaves_the_loss_unscaled(program, loss):
            if accumulation := tokens.accumulation_of(program, loss.trainer):
                hook, settings = loss.hook.at, accumulation.at
                yield Report(
                    hook if hook.module is program.module else loss.at,
                    "`compute_loss` ignores `num_items_in_batch`, and `Trainer` does not average over "
                    f"accumulation steps, so the gradient is {accumulation.steps or 'that many'} times too "
                    "large; divide a summed loss by it, or set `self.model_accepts_loss_kwargs = False`",
                    [(hook, "the hook"), *([(settings, "gradients are accumulated")] if settings else [])],
                )
