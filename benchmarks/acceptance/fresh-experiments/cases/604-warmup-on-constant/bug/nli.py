from datasets import load_dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

BACKBONE = "roberta-large"


def main():
    tokenizer = AutoTokenizer.from_pretrained(BACKBONE)
    mnli = load_dataset("nyu-mll/glue", "mnli")
    mnli = mnli.map(lambda b: tokenizer(b["premise"], b["hypothesis"], truncation=True), batched=True)
    config = TrainingArguments(
        output_dir="roberta-mnli",
        learning_rate=1e-5,
        lr_scheduler_type="constant",  # expect: MLB604
        warmup_steps=1500,
        per_device_train_batch_size=32,
        eval_strategy="epoch",
    )
    trainer = Trainer(
        model=AutoModelForSequenceClassification.from_pretrained(BACKBONE, num_labels=3),
        args=config,
        train_dataset=mnli["train"],
        eval_dataset=mnli["validation_matched"],
        processing_class=tokenizer,
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
