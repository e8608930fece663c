"""Ready-made Keras models that give logits: KerasHub's language models, Hugging Face's classifiers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import DRIVEN
from flake8_mlbugs.domain.keras_models import MODEL
from flake8_mlbugs.domain.tensors import Scale, Scaled
from flake8_mlbugs.models.keras.calls import APPLY, layer_output

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LANGUAGE_MODEL = "<keras hub language model>"
_TRANSFORMER = "<tensorflow transformer>"

registry.alias("keras_nlp", "keras_hub")
registry.declare_class([_LANGUAGE_MODEL, _TRANSFORMER], bases=MODEL)


@function("keras_hub.models.{,Gemma,Gemma3,GPT2,Llama3,Mistral}CausalLM.from_preset")
def _language_model(vm: Interpreter, call: Call) -> Value:
    return _loaded(vm, call, _LANGUAGE_MODEL)


@function("keras_hub.models.{,Bert,DistilBert,Roberta,XLMRoberta,DebertaV3,Albert}TextClassifier.from_preset")
def _classifier(vm: Interpreter, call: Call) -> Value | None:
    return _loaded(vm, call, _LANGUAGE_MODEL) if call.const("activation") is None else None


@function(
    "transformers.TF{AutoModel,Bert,DistilBert,Roberta}For{Sequence,Token}Classification.from_pretrained"
)
def _transformer(vm: Interpreter, call: Call) -> Value:
    return _loaded(vm, call, _TRANSFORMER)


def _loaded(vm: Interpreter, call: Call, kind: str) -> Value:
    # The preset's name and settings are not the inputs and outputs of a functional model.
    made = call.with_args([])
    made.name, made.op = call.name, call.op
    model = vm.construct(made, kind)
    model.incomplete = True
    return model


@method(_LANGUAGE_MODEL, APPLY)
def _logits(vm: Interpreter, call: Call) -> Value:
    result = layer_output(vm, call)
    assert result.origin
    result.scales = (Scaled(Scale.LOGITS, result.origin),)
    return result


@method(_TRANSFORMER, APPLY)
def _run_transformer(vm: Interpreter, call: Call) -> Value | None:
    """It gives a record of outputs, of which a compiled loss gets the logits."""
    driver: Call | None = call.ambient.get(DRIVEN)
    return _logits(vm, call) if driver and driver.op == ops.COMPILE and driver.first is call.layer else None
