"""What is assumed of datasets, tokenizers, collators, Trainer, PEFT, TRL, Accelerate and diffusers."""

import importlib
import inspect
import json

import datasets
import diffusers
import peft
import pytest
import tokenizers
import torch
import transformers
import trl
from harness import edit, prove, run_offered_fixes
from helpers import clean

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.hugging_face.data import IN_PLACE

pytestmark = pytest.mark.filterwarnings("ignore")

OWNERS = {
    roles.HUB_DATA: (datasets.Dataset, datasets.IterableDataset, datasets.DatasetDict),
    roles.TOKENIZER: (transformers.PreTrainedTokenizerFast,),
    "transformers.PreTrainedModel": (transformers.GPT2LMHeadModel,),
    "transformers.Trainer": (transformers.Trainer,),
    "peft.PeftModel": (peft.PeftModelForCausalLM, peft.LoraModel, transformers.GPT2LMHeadModel),
    "<diffusers model>": (diffusers.UNet2DModel,),
    "<noise scheduler>": (diffusers.DDPMScheduler,),
    "diffusers.training_utils.EMAModel": (diffusers.EMAModel,),
}
OF_OLDER_VERSIONS = {"encode_plus", "batch_encode_plus"}


@pytest.mark.parametrize("owner", OWNERS)
def test_methods_exist_with_their_parameters_in_place(owner):
    modelled = {name: each for (of, name), each in load_models().methods.items() if of == owner}
    assert modelled
    for name in filter(str.isidentifier, modelled.keys() - OF_OLDER_VERSIONS):
        method = next((getattr(each, name) for each in OWNERS[owner] if hasattr(each, name)), None)
        if isinstance(method, property):  # `loss_function` gives the function that is called
            continue
        assert callable(method), name
        real = [] if hasattr(dict, name) else list(inspect.signature(method).parameters)
        for spelling, (place, spellings) in (
            each for model in modelled[name] for each in model.signature.items()
        ):
            assert spelling not in real[1:] or place in (None, real.index(spelling)), (name, spellings, real)


def numbered():
    return datasets.Dataset.from_dict({"id": list(range(10))})


@pytest.mark.parametrize(
    "stage",
    [
        "shuffle(seed=0)",
        "sort('id', reverse=True)",
        "select([1])",
        "take(2)",
        "skip(2)",
        "shard(2, 0)",
        "filter(lambda row: row['id'] > 4)",
        "map(lambda row: {'id': 0})",
        "rename_column('id', 'key')",
        "add_column('more', [0] * 10)",
    ],
)
def test_a_stage_leaves_its_source_as_it_was(stage):
    program = (
        "import datasets\nrows = datasets.Dataset.from_dict({'id': list(range(10))})\n{}\nseen = rows[:]\n"
    )
    buggy, fixed = prove(
        "MLB038", *(program.replace("{}", each + stage) for each in ("rows.", "rows = rows."))
    )
    assert buggy["seen"] == numbered()[:] != fixed["seen"]


def test_a_format_is_set_in_place():
    assert "set_format" in registry.split(IN_PLACE)
    rows = numbered()
    assert rows.set_format("torch") is None
    assert isinstance(rows[0]["id"], torch.Tensor)


def test_map_adds_to_the_columns_and_removes_first():
    rows = numbered().add_column("text", ["a"] * 10)
    made = rows.map(lambda row, n, by: {"id": n * by}, True, remove_columns=["id"], fn_kwargs={"by": 2})
    assert made[3] == {"id": 6, "text": "a"}
    assert rows.with_transform(lambda batch: {"only": batch["id"]})[3] == {"only": 3}


TRAINER = """
    import torch
    from datasets import concatenate_datasets, load_dataset
    from torch import nn
    from transformers import Trainer, TrainingArguments

    seen = {True: set(), False: set()}

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(1, 2)

        def forward(self, x, labels):
            seen[self.training].update(x.flatten().tolist())
            logits = self.fc(x)
            return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}

    def rows_of(split):
        return load_dataset("json", data_files=FILE, split=split, cache_dir=CACHE)

    torch.manual_seed(0)
    whole = rows_of("train")
    parts = whole.train_test_split(0.5, seed=0)
    most, held = parts["train"], parts["test"]
    brief = {"num_train_epochs": 1, "save_strategy": "no", "use_cpu": True}
    settings = TrainingArguments("out", eval_strategy="epoch", **brief)
    trainer = Trainer(Net().eval(), settings, train_dataset=most, eval_dataset=held)
    trainer.train()
"""


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.jsonl"
    path.write_text("".join(json.dumps({"x": [float(n)], "labels": n % 2}) + "\n" for n in range(20)))
    return clean(TRAINER).replace("FILE", repr(str(path))).replace("CACHE", repr(str(path.parent)))


@pytest.mark.parametrize(
    ("code", "buggy", "fixed"),
    [
        ("MLB059", 'whole, parts["test"]', 'parts["train"], parts["test"]'),
        ("MLB055", 'parts["train"], parts["train"]', 'parts["train"].shuffle(), parts["test"].shuffle()'),
        (
            "MLB059",
            'rows_of("train[:80%]"), rows_of("train[70%:]")',
            'rows_of("train[:80%]"), rows_of("train[80%:]")',
        ),
        ("MLB059", "whole.take(12), whole.skip(10)", "whole.take(12), whole.skip(12)"),
        (
            "MLB059",
            'parts["train"], whole.train_test_split(0.5, seed=1)["test"]',
            'parts["train"], whole.train_test_split(0.5, seed=0)["test"]',
        ),
        (
            "MLB059",
            'concatenate_datasets([parts["train"], parts["test"]]), parts["test"]',
            'concatenate_datasets([parts["train"], parts["train"]]), parts["test"]',
        ),
    ],
)
def test_the_trainer_scores_rows_that_it_trained_on(training, code, buggy, fixed):
    buggy, fixed = prove(
        code, *(edit(training, 'parts["train"], parts["test"]', each) for each in (buggy, fixed))
    )
    assert buggy["seen"][True] & buggy["seen"][False]
    assert all(fixed["seen"].values())
    assert fixed["seen"][True].isdisjoint(fixed["seen"][False])


def test_without_a_strategy_the_trainer_never_evaluates(training):
    program = edit(edit(training, 'eval_strategy="epoch", ', ""), "eval_dataset=held", "eval_dataset=most")
    _, fixed = prove("MLB055", edit(training, "eval_dataset=held", "eval_dataset=most"), program)
    assert (len(fixed["seen"][True]), fixed["seen"][False]) == (10, set())


def test_the_trainer_trains_on_what_compute_loss_gives(training):
    program = edit(training, "trainer = Trainer(", "trainer = Own(").replace(
        "torch.manual_seed(0)",
        clean("""
            class Own(Trainer):
                def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
                    outputs = model(**inputs)
                    loss = nn.functional.cross_entropy(outputs["logits"], inputs["labels"])
                    return (loss, outputs) if return_outputs else loss

            torch.manual_seed(0)"""),
    )
    program = edit(program, "trainer.train()", "loss = trainer.train().training_loss")
    buggy, fixed = prove(
        "MLB020", edit(program, '(outputs["logits"],', '(outputs["logits"].softmax(-1),'), program
    )
    # Probabilities that are taken for logits bound the loss.
    assert buggy["loss"] < 1.32 < fixed["loss"]


def test_predictions_come_before_labels(training):
    run, _ = run_offered_fixes(f"{training}scores, labels, _ = trainer.predict(held)\n", "MLB061")
    assert run["scores"].shape == (10, 2)
    assert list(run["labels"]) == list(run["held"]["labels"])


@pytest.fixture(scope="module")
def tokenizer():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"_": 0, "a": 1, "b": 2, ".": 3}, "_"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="_", eos_token=".")


def test_an_encoding_has_its_fields_as_keys_and_attributes(tokenizer):
    encoding = tokenizer(["a b"], return_tensors="pt")
    for name in ("input_ids", "attention_mask"):
        assert isinstance(encoding[name], torch.Tensor)
        assert getattr(encoding, name) is encoding[name]
    assert isinstance(tokenizer(["a b"])["input_ids"], list)


def test_which_collators_rename_or_overwrite_the_labels(tokenizer):
    def collated(collate, **more):
        return collate([{"input_ids": [1, 2], **more}])

    renaming = (transformers.DataCollatorWithPadding(tokenizer), transformers.DefaultDataCollator())
    for each in (*renaming, transformers.default_data_collator):
        assert {"label", "labels"} & {*collated(each, label=1)} == {"labels"}
    for each in (tokenizer.pad, transformers.DataCollatorForTokenClassification(tokenizer)):
        assert "label" in collated(each, label=[1, 0])
    causal = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    assert collated(causal, labels=[-100, 2])["labels"].tolist() == [[1, 2]]


ADAPTERS = """
    import torch
    from peft import LoraConfig, PeftModel, get_peft_model
    from transformers import GPT2Config, GPT2LMHeadModel

    def base():
        return GPT2LMHeadModel(GPT2Config(vocab_size=4, n_embd=4, n_layer=1, n_head=1))

    first = get_peft_model(base().requires_grad_(False).eval(), LoraConfig(target_modules=["c_attn"]))
    first.save_pretrained("adapter")
    model = PeftModel.from_pretrained(base(), "adapter", is_trainable=True)
    loaded_training = model.base_model.model.training
    model.train()
    model.enable_input_require_grads()
    before = [each.clone() for each in model.parameters()]
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for tokens in torch.tensor([[[1, 2, 3]]]):
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
    has_moved = not all(map(torch.equal, before, model.parameters()))
"""


def test_an_adapter_is_loaded_frozen_and_made_trainable():
    buggy, fixed = prove("MLB036", edit(ADAPTERS, ", is_trainable=True", ""), ADAPTERS)
    assert (buggy["has_moved"], fixed["has_moved"]) == (False, True)
    assert (buggy["loaded_training"], fixed["loaded_training"]) == (False, True)
    first = fixed["first"]
    assert any(each.requires_grad for each in first.parameters())
    assert not first.get_base_model().transformer.drop.training
    assert first.get_base_model() is first.merge_and_unload()


def test_trl_runs_the_trainers_loop_and_adds_the_adapters(tokenizer, tmp_path):
    for name in load_models().classes:
        if name.startswith("trl.") and name.endswith(("Trainer", "Config")):
            base = transformers.Trainer if name.endswith("Trainer") else transformers.TrainingArguments
            short = name.removeprefix("trl.")
            moved = f"trl.experimental.{short.removesuffix('Trainer').removesuffix('Config').lower()}"
            assert issubclass(
                getattr(trl if hasattr(trl, short) else importlib.import_module(moved), short), base
            )
    config = transformers.GPT2Config(vocab_size=4, n_embd=4, n_layer=1, n_head=1)
    model = transformers.GPT2LMHeadModel(config).requires_grad_(False).eval()
    trainer = trl.SFTTrainer(
        model,
        trl.SFTConfig(str(tmp_path), max_steps=1, save_strategy="no", use_cpu=True, bf16=False),
        train_dataset=datasets.Dataset.from_dict({"text": ["a b a"]}),
        processing_class=tokenizer,
        peft_config=peft.LoraConfig(target_modules=["c_attn"], task_type="CAUSAL_LM"),
    )
    trainer.train()
    assert model.training
    assert any(each.any() for name, each in model.named_parameters() if "lora_B" in name)


ACCELERATED = """
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    net = torch.nn.Linear(1, 1)
    model, optimizer = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1))
    for x in torch.ones(3, 1):
        with accelerator.accumulate(model):
            accelerator.backward(model(x).sum())
            gradient = accelerator.unwrap_model(model).bias.grad.item()
            optimizer.step()
            optimizer.zero_grad()
"""


def test_accelerate_leaves_the_clearing_to_the_loop():
    buggy, fixed = prove("MLB001", edit(ACCELERATED, "optimizer.zero_grad()", "pass"), ACCELERATED)
    assert (buggy["gradient"], fixed["gradient"]) == (3, 1)
    assert fixed["net"].bias.grad is None


DIFFUSION = """
    import torch
    from diffusers import DDPMScheduler, EMAModel, UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [4]}
    made = UNet2DModel(4, 1, 1, layers_per_block=1, norm_num_groups=2, add_attention=False, **blocks)
    made.save_pretrained("unet")
    model = UNet2DModel.from_pretrained("unet")
    loaded_training = model.training
    model.train()
    schedule, average = DDPMScheduler(), EMAModel(model.parameters())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    gradients, noise, step = [], torch.ones(1, 1, 4, 4), torch.tensor([500])
    for images in torch.zeros(2, 1, 1, 4, 4):
        optimizer.zero_grad()
        images = schedule.add_noise(images, noise, step)
        guess = model(images, step).sample
        torch.nn.functional.mse_loss(guess, noise).backward()
        optimizer.step()
        schedule.step(guess.detach(), 500, images)
        average.step(model.parameters())
        gradients.append(model.conv_out.bias.grad.item())
"""


def test_the_steps_of_diffusers_clear_nothing():
    buggy, fixed = prove("MLB001", edit(DIFFUSION, "optimizer.zero_grad()", "pass"), DIFFUSION)
    assert buggy["gradients"][1] == pytest.approx(2 * buggy["gradients"][0])
    assert fixed["gradients"][1] == fixed["gradients"][0]
    assert not fixed["loaded_training"]


def test_noise_is_not_added_in_place():
    buggy, fixed = prove("MLB038", edit(DIFFUSION, "images = schedule", "schedule"), DIFFUSION)
    assert (buggy["images"].any(), fixed["images"].any()) == (False, True)
