from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.paths import anywhere
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import first_run, is_managed, lacks, practices
from flake8_mlbugs.rules.base import Report, rule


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
    if speaks_of(program, r"\bcuda\b") and lacks(
        program, practices.MIXED_PRECISION, between=anywhere(run.source)
    ):
        yield Report(
            run.at,
            "this CUDA training runs in float32, which is slower and takes more memory; run the forward pass "
            'under torch.autocast("cuda", dtype=torch.bfloat16)',
        )
