"""The calls of Hugging Face's text models, by hand or by a trainer, and of `generate`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    Attribute,
    Choice,
    Const,
    Dict,
    Entity,
    Object,
    Value,
    constant,
    entries_of,
    is_assigned,
    library_name,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    COLLATED,
    GRAD,
    Backward,
    TrainerFed,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.families import Kind, families_of
from flake8_mlbugs.queries.values.tokens.fields import key_of
from flake8_mlbugs.queries.values.users import applied_to
from flake8_mlbugs.source.syntax import spells

_ENCODERS = "Bert|Roberta|XLMRoberta|Camembert|DistilBert|Electra|Deberta|Albert|Longformer|MPNet|ModernBert"
_KINDS = {
    r"\w+(ForCausalLM|LMHeadModel)$|GPT|Llama|Mistral|Qwen[23](For|Model)": Kind.CAUSAL,
    r"(T5|MT5|Bart|MBart|Pegasus)For|AutoModelForSeq2SeqLM|MarianMT": Kind.ENCODER_DECODER,
    rf"{_ENCODERS}|T5Encoder|AutoModelForMaskedLM": Kind.ENCODER,
}
_PREDICT_TOKENS = ("ForCausalLM", "LMHeadModel", "ForSeq2SeqLM", "ForConditionalGeneration", "ForMaskedLM")
_GENERIC = re.compile(r"AutoModel(For(Sequence|Token)Classification|ForQuestionAnswering|ForMultipleChoice)?")
_SAME_MODEL = ("module", "_orig_mod")
_BODIES = ("model", "transformer", "base_model", "bert", "roberta")


class Network(NamedTuple):
    name: str
    """Of its class."""
    kind: Kind | None

    @property
    def may_be_any(self) -> bool:
        return self.name == "PreTrainedModel"

    @property
    def predicts_tokens(self) -> bool:
        return self.kind is not None and self.name.endswith(_PREDICT_TOKENS)


class Pass(NamedTuple):
    """One batch goes through a network."""

    at: Call
    network: Network
    ids: Value | None
    labels: Value | None
    lacks_mask: bool
    """Whether it is surely given no `attention_mask`."""
    trains: bool


def network_of(program: Program, model: Value | None) -> Network | None:
    """None unless it is one of Hugging Face's text models, the same one on every path."""
    if model is None:
        return None
    if isinstance(model, Choice):
        found = {network_of(program, each) for _, each in model.without_constants()}
        return found.pop() if len(found) == 1 else None
    if isinstance(model, Attribute):
        whole = network_of(program, model.owner) if model.name in (*_SAME_MODEL, *_BODIES) else None
        return whole if model.name in _SAME_MODEL else whole and Network("AutoModel", whole.kind)
    if isinstance(model, Object) and not model.cls and is_assigned(model, "module"):
        return network_of(program, model.vars["module"])
    for dotted in (*model.types, library_name(model).removesuffix(".from_pretrained")):
        package, _, name = dotted.partition(".")
        if package != "transformers" or "Model" not in name + "Model" * ("For" in name):
            continue
        if _GENERIC.fullmatch(name):
            kinds = {each and each.kind for each in families_of(program, model)}
            return Network(name, kinds.pop() if len(kinds) == 1 else None)
        if kind := next((kind for start, kind in _KINDS.items() if re.match(start, name)), None):
            return Network(name, kind)
    return None


def may_be_the_projects_own(program: Program, run: Pass | None) -> bool:
    """An `Auto` class also loads what the project registers, which need not keep the library's habits."""
    if run is None or not run.network.name.startswith("Auto"):
        return False
    name, project = run.network.name, program.project
    return any(
        (f"{name}.register(" in each.source or f"{name} as " in each.source) and spells(each, ".register(")
        for each in (program.module, *project.modules_holding(name))
    )


def trains_at(program: Program, at: Site) -> bool:
    return GRAD not in at.ambient and any(
        each.at.born > at.born for each in program.events(Backward, at.entry)
    )


def pass_of(program: Program, call: Call) -> Pass | None:
    network = network_of(program, call.layer) or _annotated(call)
    if network is None or "pixel_values" in call.keywords:
        return None
    has_mask = (
        constant(call["attention_mask"] or NONE, UNKNOWN) is not None or len(call.args) > 1 or call.rest
    )
    ids, labels = call.args[0] if call.args else call.keywords.get("input_ids"), call.keywords.get("labels")
    return Pass(call, network, _given(ids), _given(labels), not has_mask, trains_at(program, call))


def _annotated(call: Call) -> Network | None:
    """What the running functions' parameters say of a model that is out of sight."""
    for each in call.invocations if not getattr(call.layer, "cls", None) else ():
        for parameter in each.function.positional_parameters:
            if each.arguments.get(parameter.arg) is call.layer:
                name = getattr(parameter.annotation, "attr", None) or getattr(parameter.annotation, "id", "")
                if name in ("PreTrainedModel", "AutoModelForCausalLM"):
                    return Network(name, Kind.CAUSAL if name.endswith("LM") else None)
    return None


def _given(value: Value | None) -> Value | None:
    return None if isinstance(value, Const) else value


def passes(program: Program) -> list[Pass]:
    """Use through `program.shared`."""
    if "transformers" not in program.libraries:
        return []
    # Each of a model's outputs has a call of its own.
    calls = {(each.node, each.previous, each.layer): each for each in reversed(program.calls(ops.FORWARD))}
    found = [each for call in reversed(calls.values()) if (each := pass_of(program, call))]
    for fed in program.events(TrainerFed):
        network, trainer = network_of(program, fed.model), fed.at.first
        if fed.batch and network and is_plain(trainer) and not getattr(fed.model, "cls", None):
            fields = entries_of(fed.batch)
            lacks_mask = _lacks_mask(fed.batch, trainer)
            found.append(
                Pass(fed.at, network, fields.get("input_ids"), fields.get("labels"), lacks_mask, True)
            )
    return found


def is_plain(trainer: Value) -> bool:
    """Whether it hands each batch to the model as it is."""
    lineage = trainer.cls.lineage if isinstance(trainer, Object) and trainer.cls else ()
    if any(name in each.pending for each in lineage for name in ("compute_loss", "training_step")):
        return False
    made = trainer.arguments
    if made is None or "compute_loss_func" in made.keywords:
        return False
    is_trl = any(name.startswith("trl.") for name in trainer.types)
    return not is_trl or ("trl.SFTTrainer" in trainer.types and "data_collator" in made.keywords)


def _lacks_mask(batch: Value, trainer: Value) -> bool:
    """A trainer that has the tokenizer makes a mask itself."""
    row, made = batch.vars.get(COLLATED) if isinstance(batch, Entity) else None, trainer.arguments
    if not isinstance(row, Dict) or OTHER_ENTRIES in row.vars or "attention_mask" in entries_of(row):
        return False
    return made is not None and made["tokenizer"] is None and made["processing_class"] is None


def generations(program: Program) -> Iterator[tuple[Call, Value]]:
    """Each call that continues a prompt, with the prompt: ids, or text for vLLM and a pipeline."""
    for call in program.calls(Op(".generate")):
        given = (call.keywords.get(name) for name in ("input_ids", "inputs", "prompts"))
        if prompt := next(filter(None, (*call.args[1:2], *given)), None):
            yield call, prompt
        elif spread := call.keywords.get("**"):
            yield call, spread
    for thread in program.calls(Op("threading.Thread")):
        options = entries_of(thread.keywords.get("kwargs"))
        if key_of(thread.keywords.get("target") or NONE) == "generate":
            yield from ((thread, options[name]) for name in ("input_ids", "inputs") if name in options)
    for made in program.calls(Op("transformers.pipeline")):
        for call in applied_to(program, made.result, Op(".__call__")):
            yield from ((call, each) for each in call.args[1:2])
