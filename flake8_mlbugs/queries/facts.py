"""What is known of a value at one place, in words for the user. Each answer is None where it is unknown."""

from __future__ import annotations

from flake8_mlbugs.core.flow.events import Event, before
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Constructed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.queries.modes.switches import Modes, is_loading, leaving
from flake8_mlbugs.queries.paths import compatible, since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Side, Tracer

_SCALES = {
    Scale.LOGITS: "raw scores, or logits",
    Scale.SOFTMAX: "probabilities, from softmax",
    Scale.SIGMOID: "probabilities, from sigmoid",
    Scale.LOG_SOFTMAX: "log-probabilities, from log_softmax",
    Scale.LOG_SIGMOID: "log-probabilities, from log-sigmoid",
    Scale.RELU: "the output of ReLU",
    Scale.TANH: "the output of tanh",
}


def scale_text(program: Program, value: Value, at: Site) -> str | None:
    """Logits, probabilities or the like."""
    possible = [each for each in value.scales if compatible(each.guards, at.guards)]
    if not possible:
        return None
    texts = (
        f"{_SCALES.get(each.kind, each.kind.value)} ({program.where(each.at.written_at)})"
        for each in possible
    )
    taken = {guard.key for guard in at.guards}
    is_sure = any(all(guard.key in taken for guard in each.guards) for each in possible)
    return ("" if is_sure else "on some paths, ") + "; ".join(dict.fromkeys(texts))


def rows_text(program: Program, value: Value, at: Site) -> str | None:
    """Training or held-out rows: by a library's split, or where there is none by a name."""
    trace = program.shared(Tracer).trace(value)
    if trace.rows is None or roles.MODULE in value.types:
        return None
    if any(each.joins_sides for each in trace.rows.upwards()) and not trace.rows.sides:
        return "training and held-out together"
    if not trace.rows.sides:
        # `val_size` and `train_loss` have such names too.
        is_read = any(each.at and each.at.op == ops.READ for each in trace.rows.upwards())
        is_data = is_read or trace.tabular or not {roles.DATASET, roles.LOADER}.isdisjoint(value.types)
        return f"{trace.called.value}, a guess from a name" if trace.called and is_data else None
    # A part of what was held out is held out too, whichever side of a later split it is on.
    side = next((each for each in trace.rows.sides if each.held_out), trace.rows.sides[0])
    if side.split is None:
        return None
    which = trace.side_text if side.held_out else Side.TRAINING.value
    text = f"{which}, from {side.split.label} ({program.where(side.split.at)})"
    if trace.called and (trace.called is Side.TRAINING) == side.held_out:
        return f"{text}, though named as {trace.called.value}"
    return text


def mode_text(program: Program, value: Value, at: Site) -> str | None:
    """Whether a module is in train or eval mode, on each path that leads to `at`."""
    if not any(roles.MODULE in each.types for each in value.options()):
        return None
    modes = program.shared(Modes)

    def sets_it(event: Event) -> bool:
        return modes.may_set(event, value)

    last = before(at, sets_it)
    if last.open or not program.never(leaving(None), of=value, between=since(at, sets_it, within=at.entry)):
        return None
    texts = [_mode_after(program, each, value) for each in sorted(last.events, key=lambda each: each.at.born)]
    return None if None in texts else " or ".join(dict.fromkeys(filter(None, texts))) or None


def _mode_after(program: Program, event: Event, module: Value) -> str | None:
    where = program.where(event.at)
    if isinstance(event, Constructed):
        return None if event.instance.symbolic else f"train, as built ({where})"
    training = program.shared(Modes).mode_set_by(event, module)
    if training is None:
        return None
    return f"{'train' if training else 'eval'}{', as loaded' * is_loading(event)} ({where})"
