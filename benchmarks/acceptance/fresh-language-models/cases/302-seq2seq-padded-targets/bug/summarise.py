from datasets import load_dataset
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, Seq2SeqTrainer, Seq2SeqTrainingArguments, default_data_collator

checkpoint = "google-t5/t5-small"
tokenizer = AutoTokenizer.from_pretrained(checkpoint)
model = AutoModelForSeq2SeqLM.from_pretrained(checkpoint)
raw = load_dataset("json", data_files={"train": "calls_train.jsonl", "validation": "calls_dev.jsonl"})


def preprocess(rows):
    prompts = ["summarize: " + d for d in rows["dialogue"]]
    features = tokenizer(prompts, max_length=512, padding="max_length", truncation=True)
    summaries = tokenizer(text_target=rows["summary"], max_length=128, padding="max_length", truncation=True)
    features["labels"] = summaries["input_ids"]  # expect: MLB302
    return features


encoded = raw.map(preprocess, batched=True, remove_columns=raw["train"].column_names)
args = Seq2SeqTrainingArguments(
    output_dir="t5-calls",
    learning_rate=3e-4,
    num_train_epochs=4,
    eval_strategy="epoch",
)
trainer = Seq2SeqTrainer(
    model=model,
    args=args,
    train_dataset=encoded["train"],
    eval_dataset=encoded["validation"],
    data_collator=default_data_collator,
)
trainer.train()
trainer.save_model()
