"""What the rules for language models read from the project, and from lists and dict-like batches."""

import pytest
from helpers import codes, lint

TRAINER = """
    import transformers

    class Own(transformers.Trainer):
        def compute_loss(self, model, inputs, **options):
            return model(inputs["input_ids"], labels=inputs["labels"]).loss

    model = transformers.{}.from_pretrained("checkpoint")
    Own(model, transformers.TrainingArguments(gradient_accumulation_steps=2), train_dataset=rows).train()
"""
LABELS = """
    from transformers import AutoModelForCausalLM, AutoTokenizer

    def loss(text):
        batch = AutoTokenizer.from_pretrained("gpt2")(text)
        ids = batch["input_ids"]
        {}
        return AutoModelForCausalLM.from_pretrained("gpt2")(**batch).loss
"""


@pytest.mark.parametrize(
    ("model", "requirements", "found"),
    [
        ("LlamaForCausalLM", "transformers==4.45.2", []),
        ("LlamaForCausalLM", "torch\r\ntransformers[torch] == 4.40.0\r\n", []),
        ("LlamaForCausalLM", "transformers==4.51.3", ["MLB311"]),
        ("LlamaForCausalLM", "# transformers==4.40.0\nsentence-transformers==3.0.0", ["MLB311"]),
        ("BertForMaskedLM", "transformers==4.51.3", []),
        ("BertForMaskedLM", "transformers==5.2.0", ["MLB311"]),
    ],
)
def test_a_pinned_version_decides_whether_the_count_is_expected(model, requirements, found):
    assert codes(lint(TRAINER.format(model), files={"requirements.txt": requirements})) == found


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        ('batch["labels"] = ids[1:] + [-100]', ["MLB301"]),
        ('batch["labels"] = list(ids)[1:]', ["MLB301"]),
        ("batch.update(labels=[*ids][1:])", ["MLB301"]),
        ('batch = {**batch, "labels": ids[1:]}', ["MLB301"]),
        ('batch["labels"] = [-100] * (len(text) - 1) + ids[len(text) :]', ["MLB301"]),
        ('batch["labels"] = [-100] * len(text) + ids[len(text) :]', []),
        ('batch["labels"] = ids[1:]; batch.pop("labels")', []),
        ('batch["labels"] = ids[::2]', []),
    ],
)
def test_an_offset_is_kept_through_lists_and_batches(statement, found):
    assert codes(lint(LABELS.format(statement))) == found
