"""A script that leaves its loop to Hugging Face's libraries is a training script."""

import pytest
from helpers import write_project
from helpers.command import mlbugs

SCRIPTS = {
    "trainer": "from transformers import Trainer\nTrainer(model, args, train_dataset=rows).train()",
    "subclass": """
        import transformers

        class Own(transformers.Seq2SeqTrainer):
            pass

        def main(options):
            trainer = Own(**options)
            trainer.train(resume_from_checkpoint=True)
    """,
    "trl": "from trl import ORPOTrainer\nORPOTrainer('gpt2', train_dataset=rows).train()",
    "accelerate": """
        from accelerate import Accelerator

        def main(model, optimizer, loader):
            accelerator = Accelerator()
            model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
            for batch in loader:
                accelerator.backward(model(**batch).loss)
                optimizer.step()
                optimizer.zero_grad()
    """,
}
ONLY_PREDICTS = "from transformers import Trainer\nTrainer(model).predict(rows)"


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_is_listed_and_one_that_only_predicts_is_not(name, tmp_path):
    write_project(tmp_path, {"run.py": SCRIPTS[name], "predict.py": ONLY_PREDICTS})
    review = mlbugs("review", "--output-format", "json", ".", cwd=tmp_path).json()
    assert [each["file"] for each in review["inventory"]["training_scripts"]] == ["run.py"]
