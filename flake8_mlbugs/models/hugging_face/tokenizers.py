"""Tokenizers and collators. Each keeps the call that made it as its `arguments`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    Const,
    Data,
    Entity,
    List,
    Object,
    Some,
    Value,
    entries_of,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.models.torch.data import LOADER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TOKENIZERS = split(
    "transformers.AutoTokenizer "
    "transformers.{PreTrained,Bert,DistilBert,Roberta,XLMRoberta,GPT2,T5,Bart,Llama,CLIP}Tokenizer{,Fast}"
)
_MAKE_LABELS = "transformers.DataCollatorFor{LanguageModeling,Seq2Seq,TokenClassification}"
_KEEP_LABEL = [(name,) for name in split(_MAKE_LABELS)]

registry.declare_class([roles.TOKENIZER, roles.COLLATOR])
registry.declare_class("transformers.DataCollatorWithPadding", bases=roles.COLLATOR, params="tokenizer")
registry.declare_class(_MAKE_LABELS, bases=roles.COLLATOR, params="tokenizer")
registry.declare_class("transformers.DataCollatorForLanguageModeling", params="tokenizer mlm")
registry.declare_class("transformers.DataCollatorForSeq2Seq", params="tokenizer model")
registry.declare_class("transformers.DefaultDataCollator", bases=roles.COLLATOR)
registry.alias("transformers.data.data_collator", "transformers")


@function([f"{name}.from_pretrained" for name in _TOKENIZERS], params="pretrained_model_name_or_path")
def _load(vm: Interpreter, call: Call) -> Value:
    # Its class depends on the checkpoint.
    tokenizer = Object(call, (roles.TOKENIZER, ANY))
    tokenizer.arguments = call
    return tokenizer


def _field(
    vm: Interpreter, whole: Entity, name: object, at: Call, made_of: Value | None, is_tensor: bool
) -> Data:
    """`whole[name]`. Where that was made of a known value, its origin has that as the keyword "source"."""
    read = vm.new_call(at.node, ops.GETITEM, [whole, Const(name)], {"source": made_of} if made_of else {})
    field = whole.vars[name,] = Data(read, (roles.TENSOR,) if is_tensor else ())
    field.names = (str(name),)
    return field


@method(roles.TOKENIZER, "__call__ encode_plus batch_encode_plus", params="self text", op=ops.TOKENIZE)
def _tokenize(vm: Interpreter, call: Call) -> Value:
    encoding, as_tensors = vm.derive(call, ()), call.const("return_tensors") == "pt"
    for name in ("input_ids", "attention_mask"):
        encoding.vars[name] = _field(vm, encoding, name, call, None, as_tensors)
    return encoding


@method(roles.TOKENIZER, "encode apply_chat_template", params="self text|conversation", op=ops.TOKENIZE)
@method(
    roles.TOKENIZER,
    "decode batch_decode tokenize convert_{tokens_to_ids,ids_to_tokens,tokens_to_string} get_vocab "
    "add_tokens add_special_tokens save_pretrained push_to_hub",
)
def _text(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())


@function("transformers.default_data_collator", params="features", op=ops.COLLATE)
@method(roles.TOKENIZER, "pad", params="self encoded_inputs|features", op=ops.COLLATE)
@method(roles.COLLATOR, "__call__", params="self features", op=ops.COLLATE)
def _collate(vm: Interpreter, call: Call) -> Value:
    features, batch = call["features"], Data(call)
    rows = sequence_of(features)
    columns: dict[object, Value] = {}
    for row in rows.flattened() if rows else (features,):
        columns.update(entries_of(row))
    if "transformers.DataCollatorForLanguageModeling" in call.first.types and "input_ids" in columns:
        # It overwrites whatever labels the rows have.
        columns["labels"] = columns["input_ids"]
    elif call.name != "pad" and "label" in columns and call.first.types[:1] not in _KEEP_LABEL:
        columns["labels"] = columns.pop("label")
    for name, value in columns.items():
        _field(vm, batch, name, call, value, False)
    return batch


def batch_from(vm: Interpreter, source: Value, data: Value, collator: Value | None, at: Call) -> Data:
    """An item of `source`, with the fields that the collator makes of rows of `data`."""
    made = sample = vm.item(data, Data(None, ("builtins.int",)), at.node)
    if collator and not isinstance(collator, Const):
        collate = collator
        rows = List(at, (Some((sample,)),))
        made = vm.branch([((), lambda: vm.invoke(collate, [rows], at))], at.node)
    batch = vm.derive(vm.new_call(at.node, ops.ELEMENT, [source]), ())
    for name, value in entries_of(made).items():
        _field(vm, batch, name, at, value, False)
    return batch


@method(LOADER, "__iter__")
def _collated_batch(vm: Interpreter, call: Call) -> Value | None:
    made = call.first.arguments
    collator = made.keywords.get("collate_fn") if made else None
    if not made or not collator or vm.libraries.isdisjoint(("transformers", "datasets")):
        return None
    return batch_from(vm, call.first, made.first, collator, call)
