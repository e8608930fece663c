from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import is_managed
from flake8_mlbugs.rules.advice._training import first_run
from flake8_mlbugs.rules.advice._vocabulary import mentions
from flake8_mlbugs.rules.base import Report, rule

MIXED_PRECISION = r"autocast|\b(?:amp|apex|half|b?float16|[bf][fp]16|grad scaler|mixed precision)\b"


@rule("MLB803", Level.OPT_IN)
def no_mixed_precision(program: Program) -> Iterator[Report]:
    """A CUDA training loop computes everything in float32.

    Recent GPUs multiply 16-bit matrices much faster, and 16-bit activations take half the memory.
    `torch.autocast` uses them where that is safe.

    ## Example
    ```python
    model.cuda()
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x.cuda()), y.cuda())
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    model.cuda()
    for x, y in loader:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = F.cross_entropy(model(x.cuda()), y.cuda())
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When the model is small enough that Python is the bottleneck, or the task needs full precision. With
    float16 in place of bfloat16, add a `GradScaler`.
    """
    run = first_run(program, "torch")
    if not run or any(is_managed(each.optimizer) for each in program.events(Step)):
        return
    if mentions(program, r"\bcuda\b") and not mentions(program, MIXED_PRECISION + r"|\bdouble\b|deepspeed"):
        yield Report(
            run.at,
            "this CUDA training runs in float32, which is slower and takes more memory; run the forward pass "
            'under torch.autocast("cuda", dtype=torch.bfloat16)',
        )
