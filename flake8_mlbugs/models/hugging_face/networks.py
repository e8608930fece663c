"""Hugging Face models. `from_pretrained` leaves them in eval mode; a constructor does not."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Entity, Value, constant
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD, GRAD, PRETRAINED, Forward, ModeSet
from flake8_mlbugs.models.torch.modules import APPLY, MODULE, is_module, unseen_output
from flake8_mlbugs.models.zoo._shared import READY, build, logits

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODEL = "transformers.PreTrainedModel"
_WITH_HEAD = "<transformers-model-with-a-head>"
_TASKS = "For{SequenceClassification,TokenClassification,QuestionAnswering,MaskedLM}"
_ENCODERS = "{Bert,Roberta,XLMRoberta,Camembert,DistilBert,Electra,Deberta,DebertaV2,Longformer}"
WITH_DROPOUT = split(
    f"{_ENCODERS}{{Model,ForMaskedLM,ForQuestionAnswering}} {_ENCODERS}For{{Sequence,Token}}Classification "
    "GPT2{Model,LMHeadModel,ForSequenceClassification} {T5,Bart}{Model,ForConditionalGeneration}"
)
"""Classes whose default configuration has dropout."""
_OTHERS = split(
    f"AutoModel AutoModel{_TASKS} AutoModelFor{{MultipleChoice,CausalLM,Seq2SeqLM,ImageClassification}} "
    f"AlbertModel Albert{_TASKS} ViT{{Model,ForImageClassification}} CLIP{{Text,Vision}}Model "
    "AutoModelFor{AudioClassification,CTC,SpeechSeq2Seq,ImageTextToText} WhisperForConditionalGeneration "
    "{Llama,Mistral,Mixtral,Qwen2,Qwen3,Gemma,Gemma2,Gemma3,Phi,Phi3}ForCausalLM "
    "{GPTNeo,GPTNeoX,GPTJ,OPT,Bloom}ForCausalLM "
    "{Llama,Mistral,Qwen2}Model {Llama,Mistral,Qwen2}ForSequenceClassification T5EncoderModel"
)
CHECKPOINTS_WITH_DROPOUT = {
    "bert": "bert",
    "roberta": "roberta",
    "distilroberta": "roberta",
    "xlm-roberta": "xlm-roberta",
    "camembert": "camembert",
    "distilbert": "distilbert",
    "deberta": "deberta",
    "electra": "electra",
    "gpt2": "gpt2",
    "distilgpt2": "gpt2",
    "t5": "t5",
    "flan-t5": "t5",
    "bart": "bart",
}
"""How a checkpoint's name starts, and the model type that it stands for. Others may have no dropout."""
_CHECKPOINT = re.compile(rf"(^|/)({'|'.join(CHECKPOINTS_WITH_DROPOUT)})([-_][^/]*)?/?$", re.IGNORECASE)
_HEADS = ("classifier", "score", "lm_head")
_NAMES = [f"transformers.{name}" for name in (*WITH_DROPOUT, *_OTHERS)]

registry.declare_class(_MODEL, bases=[MODULE, roles.OPAQUE])
registry.declare_class("transformers.{Bert,Roberta,DistilBert,GPT2}PreTrainedModel", bases=_MODEL)
registry.declare_class([_WITH_HEAD, *_NAMES], bases=[_MODEL, READY])
registry.declare_class([name for name in _NAMES if "For" in name or "LMHead" in name], bases=_WITH_HEAD)
registry.declare_class([f"transformers.{name}" for name in WITH_DROPOUT], bases=roles.DROPOUT)


@function([f"{name}.from_pretrained" for name in _NAMES], params="pretrained_model_name_or_path")
def _load(vm: Interpreter, call: Call) -> Value:
    checkpoint = constant(call.first)
    drops = isinstance(checkpoint, str) and bool(_CHECKPOINT.search(checkpoint))
    model = build(vm, call, call.name.rpartition(".")[0], [PRETRAINED, *[roles.DROPOUT] * drops])
    if any("drop" in name and constant(rate) == 0 for name, rate in call.keywords.items()):
        model.types = tuple(name for name in model.types if name != roles.DROPOUT)
    vm.emit(ModeSet(call, model, False))
    return model


@function([f"{name}.from_config" for name in _NAMES if ".Auto" in name], params="config")
def _configure(vm: Interpreter, call: Call) -> Value:
    return build(vm, call, call.name.rpartition(".")[0], [])


@method(_WITH_HEAD, APPLY)
def _outputs(vm: Interpreter, call: Call) -> Value | None:
    model = call.args[0]
    assert isinstance(model, Entity)
    if any(is_module(model.vars[name]) for name in _HEADS if name in model.vars):
        return None
    outputs = unseen_output(vm, call)
    answers = any(name.endswith("QuestionAnswering") for name in model.types)
    classifies = any(name.endswith("Classification") for name in model.types)
    classes = model.arguments.const("num_labels") if classifies and model.arguments else None
    for name in ("start_logits", "end_logits") if answers else ("logits",):
        outputs.vars[name] = outputs.vars[name,] = logits(vm, call, classes)
    outputs.vars["loss"] = outputs.vars["loss",] = unseen_output(vm, call, (roles.TENSOR,))
    # The loss comes first, if there are labels.
    if not answers and call["labels"] is None and len(call.args) <= 3 and not call.rest:
        outputs.vars[0,] = outputs.vars["logits"]
    return outputs


@method(_MODEL, "generate")
def _generate(vm: Interpreter, call: Call) -> Value:
    """It runs the model under `no_grad`, in whatever mode the model is."""
    model = call.args[0]
    forward = Forward(call, model, call.ambient.get(FORWARD))
    with vm.ambient(**{GRAD: call, FORWARD: forward}):
        at = vm.new_call(call.node, ops.GENERATE, list(call.args), call.keywords)
        at.layer = model
        forward.at = at
        if forward.outer is None:
            vm.emit(forward)
        forward.result = unseen_output(vm, at)
    return forward.result


@method(
    _MODEL,
    "save_pretrained push_to_hub resize_token_embeddings gradient_checkpointing_{en,dis}able post_init "
    "{tie,init}_weights enable_input_require_grads num_parameters get_memory_footprint",
)
def _leaves_the_mode_alone(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())
