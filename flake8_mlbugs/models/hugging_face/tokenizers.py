"""Tokenizers and collators. Each keeps the call that made it as its `arguments`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import attribute, function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import ANY, STRING, Const, Data, Object, Value, sequence_of
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import BatchDrawn
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.hugging_face.fields import FIELDS, batch_from, field, fields_of
from flake8_mlbugs.models.torch.data import LOADER
from flake8_mlbugs.models.torch.modules import is_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TOKENIZERS = split(
    "transformers.AutoTokenizer transformers.{PreTrained,Bert,DistilBert,Roberta,XLMRoberta,Albert,Electra,"
    "DebertaV2,GPT2,T5,Bart,Llama,Gemma,Qwen2,CLIP}Tokenizer{,Fast} transformers.{GPTNeoX,Bloom}TokenizerFast"
)
_REBUILD_LABELS = split("transformers.DataCollatorForLanguageModeling trl.DataCollatorForCompletionOnlyLM")
_KEEP_LABEL = "transformers.DataCollatorFor{Seq2Seq,TokenClassification}"
_OPTIONS = "text_pair text_target text_pair_target add_special_tokens padding"
_OWN_OPTIONS = frozenset(split("add_special_tokens truncation return_tensors pad_to_max_length"))
"""Only a tokenizer or a processor takes these."""
_NOT_TEXT = frozenset(split("images audio audios videos sampling_rate"))

registry.declare_class([roles.TOKENIZER, roles.COLLATOR])
registry.declare_class(_TOKENIZERS[1:], bases=roles.TOKENIZER)
registry.declare_class(
    "transformers.DataCollatorWithPadding", bases=roles.COLLATOR, params="tokenizer padding"
)
registry.declare_class(_KEEP_LABEL, bases=roles.COLLATOR, params="tokenizer padding")
registry.declare_class(_REBUILD_LABELS, bases=roles.COLLATOR)
registry.declare_class("transformers.DataCollatorForLanguageModeling", params="tokenizer mlm")
registry.declare_class("transformers.DataCollatorForSeq2Seq", params="tokenizer model padding")
registry.declare_class("transformers.DefaultDataCollator", bases=roles.COLLATOR)
registry.alias("transformers.data.data_collator", "transformers")


@function([f"{name}.from_pretrained" for name in _TOKENIZERS], params="pretrained_model_name_or_path")
def _load(vm: Interpreter, call: Call) -> Value:
    # Its class depends on the checkpoint.
    tokenizer = Object(call, (roles.TOKENIZER, ANY))
    tokenizer.arguments = call
    return tokenizer


def _encoding(vm: Interpreter, call: Call) -> Data:
    encoding, as_tensors = vm.derive(call, FIELDS), call.const("return_tensors") == "pt"
    labels = (
        ["labels"] if "text_target" in call.keywords and (call.args[1:] or "text" in call.keywords) else []
    )
    for name in ("input_ids", "attention_mask", *labels):
        field(vm, encoding, name, call, tensor=as_tensors)
    return encoding


def _is_tokenizer(vm: Interpreter, call: Call) -> bool:
    """For an unknown: by the options that it is given, else by its name."""
    if roles.TOKENIZER in call.first.types:
        return True
    if "transformers" not in vm.libraries or not _NOT_TEXT.isdisjoint(call.keywords):
        return False
    if call.first.op == Op("transformers.pipeline") or hints.named(call.first, ("processor", "extractor")):
        return False
    return not _OWN_OPTIONS.isdisjoint(call.keywords) or hints.named(call.first, ("tokenizer",))


@method(
    [roles.TOKENIZER, ANY],
    "__call__ encode_plus batch_encode_plus",
    params=f"self text|batch_text_or_text_pairs {_OPTIONS}",
    op=ops.TOKENIZE,
)
def _tokenize(vm: Interpreter, call: Call) -> Value | None:
    return _encoding(vm, call) if _is_tokenizer(vm, call) and not is_module(call.first) else None


@method(
    [roles.TOKENIZER, ANY], "encode", params="self text text_pair add_special_tokens padding", op=ops.TOKENIZE
)
def _encode(vm: Interpreter, call: Call) -> Value | None:
    return vm.derive(call, ()) if _is_tokenizer(vm, call) else None


@method([roles.TOKENIZER, ANY], "apply_chat_template", params="self conversation", op=ops.CHAT_TEMPLATE)
def _apply_template(vm: Interpreter, call: Call) -> Value:
    """With neither option it gives ids before version 5, and an encoding since."""
    if call.const("tokenize") is False:
        return vm.derive(call, STRING)
    return _encoding(vm, call) if call.const("return_dict") is True else vm.derive(call, ())


@method(ANY, "items")
def _items_of_a_chat(vm: Interpreter, call: Call) -> Value | None:
    """This use shows that a template gave an encoding."""
    made = unwrapped(call.first, frozenset({ops.TO})).origin
    if made is None or made.op != ops.CHAT_TEMPLATE:
        return None
    encoding = Data(made, FIELDS)
    field(vm, encoding, "input_ids", call)
    return vm.call_method(encoding, "items", call.with_args([]))


@attribute(ANY, "{pad,eos,bos,unk}_token_id")
def _special_id(vm: Interpreter, call: Call) -> None:
    """It stays an unknown. Declaring it has a function run that only reads one from its argument."""


@method(
    roles.TOKENIZER,
    "decode batch_decode tokenize convert_{tokens_to_ids,ids_to_tokens,tokens_to_string} get_vocab "
    "add_tokens add_special_tokens save_pretrained push_to_hub",
)
def _text(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())


@method(roles.COLLATOR, "__call__", params="self features")
def _own_collation(vm: Interpreter, call: Call) -> Value | None:
    """A subclass may do its work in `torch_call`."""
    collator = call.first
    if isinstance(collator, Object) and collator.cls and find_member(vm, collator.cls.lineage, "torch_call"):
        return vm.call_method(collator, "torch_call", call.with_args(call.args[1:]))
    return None


@function("transformers.default_data_collator", params="features", op=ops.COLLATE)
@method(roles.TOKENIZER, "pad", params="self encoded_inputs|features padding", op=ops.COLLATE)
@method(roles.COLLATOR, "__call__ torch_call", params="self features|examples", op=ops.COLLATE)
def _collate(vm: Interpreter, call: Call) -> Value:
    features, batch, types = call["features"] or Data(), Data(call, FIELDS), call.first.types
    rows = sequence_of(features)
    columns = fields_of(vm, rows.flattened() if rows else (features,), call)
    if call.name != "pad" and "label" in columns and set(types).isdisjoint(split(_KEEP_LABEL)):
        columns["labels"] = columns.pop("label")
    if call.is_method and "transformers.DefaultDataCollator" not in types:
        for name in ("input_ids", "attention_mask"):
            columns.setdefault(name, Data())
    for key, value in columns.items():
        field(vm, batch, key, call, source=value)
    if not set(types).isdisjoint(_REBUILD_LABELS):
        replaced = {"replaces": columns["labels"]} if "labels" in columns else {}
        field(vm, batch, "labels", call, tensor=False, source=columns["input_ids"], **replaced)
    return batch


@method(LOADER, "__iter__", first=True)
def _collated_batch(vm: Interpreter, call: Call) -> Value | None:
    made = call.first.arguments
    collator = made["collate_fn"] if made and (made.args[6:] or "collate_fn" in made.keywords) else None
    if (
        not made
        or not collator
        or isinstance(collator, Const)
        or vm.libraries.isdisjoint(("transformers", "datasets"))
    ):
        return None
    vm.emit(BatchDrawn(call, call.first))
    return batch_from(vm, call.first, made.first, collator, call)
