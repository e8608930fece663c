from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Applied, Constructed
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site, inside
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import (
    gradients_off,
    is_managed,
    lacks,
    looped_steps,
    practices,
    trainings,
)
from flake8_mlbugs.queries.values import Value, split
from flake8_mlbugs.rules.base import Report, rule

_TORCH = frozenset(
    split(
        "torch.nn.{RNN,GRU,LSTM}{,Cell} torch.nn.MultiheadAttention "
        "torch.nn.Transformer{,Encoder,Decoder}{,Layer}"
    )
)
_KERAS = frozenset(split("keras.layers.{SimpleRNN,GRU,LSTM,MultiHeadAttention}"))


@rule("MLB842", Level.OPT_IN)
def no_gradient_clipping(program: Program) -> Iterator[Report]:
    """A recurrent or transformer model is trained with no gradient clipping.

    The gradients of these models spike now and then, and one spike can undo the training so far or turn the
    loss to NaN.

    ## Example
    ```python
    model = nn.LSTM(8, 1)
    optimizer = torch.optim.Adam(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        output, _ = model(x)
        F.mse_loss(output, y).backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    model = nn.LSTM(8, 1)
    optimizer = torch.optim.Adam(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        output, _ = model(x)
        F.mse_loss(output, y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    ```

    ## When to ignore
    When the sequences are short, and the gradient norm is logged and steady.
    """
    for at, layer, fix in _trained_sequence_layers(program):
        near, scope = in_checked_file(program, at), inside(at.loops[0] if at.loops else at.entry, at)
        if near and layer.origin and lacks(program, practices.CLIPPING, of=layer, between=scope):
            yield Report(
                near,
                f"{layer.types[0].rpartition('.')[2]} ({program.where(layer.origin)}) is trained with no "
                f"gradient clipping, so one spike can derail it; {fix}",
                [(layer.origin, "the layer")],
            )
            return


def _trained_sequence_layers(program: Program) -> Iterator[tuple[Site, Value, str]]:
    for step in looped_steps(program):
        for each in () if is_managed(step.optimizer) else program.events(Applied, step.at.loops[0]):
            if not _TORCH.isdisjoint(each.module.types) and not gradients_off(each.at):
                yield step.at, each.module, "call clip_grad_norm_(model.parameters(), 1.0) before the step"
    for run in program.shared(trainings):
        for made in program.events(Constructed, run.source.entry) if run.library == "keras" else ():
            if not _KERAS.isdisjoint(made.instance.types) and made.at.born < run.source.born:
                yield run.at, made.instance, "give the optimizer clipnorm=1.0"
