"""Where token ids are what a network is to predict: its own loss, a cross-entropy, or a `gather`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import product
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import is_consistent
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Value,
    entries_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    TrainerFed,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.counts import Count
from flake8_mlbugs.queries.values.tokens.families import Kind
from flake8_mlbugs.queries.values.tokens.networks import Pass, network_of, passes, trains_at
from flake8_mlbugs.queries.values.tokens.reading import tokens_of
from flake8_mlbugs.queries.values.tokens.sequences import Tokens, lead
from flake8_mlbugs.queries.values.tokens.states import Source, sources_of_states, tokens_behind
from flake8_mlbugs.queries.values.use.parts import skips_the_loss


class Objective(NamedTuple):
    at: Call
    labels: list[Tokens]
    sources: list[Source]
    logits: Value | None
    """None where a ready-made network is given the labels. A causal one shifts them itself."""
    trains: bool

    @property
    def ready_made(self) -> Pass | None:
        return next((each.ready_made for each in self.sources), None)

    @property
    def counts_every_label(self) -> bool:
        """Whether it leaves out no label but -100, and no mask can be applied to its terms afterwards."""
        if self.logits is None:
            return True
        call = self.at
        is_reduced = call.const("reduction", "mean") in ("mean", "sum") and call["reduce"] is None
        return (
            call.op != ops.GATHER
            and is_reduced
            and call.const("ignore_index", -100) == -100
            and not call["weight"]
        )


class Alignment(NamedTuple):
    """The label that is compared with the output for some input token is `lead` places after that token."""

    lead: int
    labels: Tokens
    inputs: Tokens
    source: Source


def objectives(program: Program) -> list[Objective]:
    """Use through `program.shared`."""
    ready = program.shared(passes)
    if not ready and not program.calls(ops.EMBEDDING, ops.TOKENIZE, ops.PAD_SEQUENCE):
        return []
    found = []
    for call in program.calls(ops.CROSS_ENTROPY, ops.NLL_LOSS, ops.GATHER):
        logits, labels = call["input"] or call.first, call["index" if call.op == ops.GATHER else "target"]
        if labels and (call.op != ops.GATHER or call.const("dim") in (-1, 2)):
            sources = list(sources_of_states(program, logits, call))
            found.append(
                Objective(call, tokens_of(program, labels), sources, logits, trains_at(program, call))
            )
    # Labels that are left in a batch do no harm if the loss is computed by hand.
    by_hand = {(each.at.node, each.at.previous) for own in found for each in own.sources}
    for each in ready:
        has_loss = each.network.predicts_tokens or each.network.may_be_any
        if each.labels and has_loss and (each.at.node, each.at.previous) not in by_hand:
            if each.at.op == ops.FORWARD and skips_the_loss(each.at):
                continue
            source = Source(each.at, each)
            found.append(Objective(each.at, tokens_of(program, each.labels), [source], None, each.trains))
    return found


def alignments(program: Program, objective: Objective) -> list[Alignment]:
    """One for each lead that there may be. A lead that hangs on anything but settings is unknown."""
    found: dict[int | None, Alignment | None] = {}
    for source in objective.sources:
        network = source.ready_made.network if source.ready_made else None
        # Of all models, only a causal one is given its own input, moved along, as labels.
        if network and network.kind is not Kind.CAUSAL and not network.may_be_any:
            continue
        for inputs, labels in product(tokens_behind(program, source), objective.labels):
            guards = (*inputs.guards, *labels.guards)
            if not is_consistent((*objective.at.guards, *guards)):
                continue
            is_related = not inputs.starts.keys().isdisjoint(labels.starts)
            ahead = lead(labels, inputs) if is_related else _lead_in_unseen_batch(labels, inputs)
            if is_related or ahead:
                found.setdefault(ahead, None if ahead is None else Alignment(ahead, labels, inputs, source))
    known = [each for each in found.values() if each]
    return known if len(found) == 1 else [each for each in known if _is_chosen(each)]


def _lead_in_unseen_batch(labels: Tokens, inputs: Tokens) -> int | None:
    """Its "labels" may be ahead of its "input_ids" already, but are never behind. So this is the least."""
    starts: dict[Hashable, Count] = {
        (source[0], "input_ids"): start
        for source, start in labels.starts.items()
        if isinstance(source, tuple) and source[1:] == ("labels",)
    }
    least = lead(labels._replace(starts=starts), inputs)
    return least if least and least > 0 else None


def labels_for_unseen_models(program: Program) -> Iterator[tuple[Call, list[Tokens]]]:
    """The labels that a trainer's collator makes for a model that is out of sight, or the project's own."""
    for fed in program.events(TrainerFed):
        labels = entries_of(fed.batch).get("labels")
        if (
            labels
            and not network_of(program, fed.model)
            and "data_collator" in getattr(fed.at.first, "vars", ())
        ):
            yield fed.at, tokens_of(program, labels)


def _is_chosen(alignment: Alignment) -> bool:
    guards = (*alignment.inputs.guards, *alignment.labels.guards)
    return bool(guards) and all(each.is_setting for each in guards)
