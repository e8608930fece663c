import pandas as pd
import torch
from torch.utils.data import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

tokenizer = AutoTokenizer.from_pretrained("gpt2-medium")
tokenizer.pad_token = tokenizer.eos_token


class FaqDataset(Dataset):
    def __init__(self, csv_path):
        self.rows = pd.read_csv(csv_path)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        row = self.rows.iloc[i]
        text = f"Q: {row.question}\nA: {row.answer}{tokenizer.eos_token}"
        enc = tokenizer(text, max_length=256, padding="max_length", truncation=True, return_tensors="pt")
        ids, mask = enc["input_ids"][0], enc["attention_mask"][0]
        labels = ids.clone()
        labels[labels == tokenizer.pad_token_id] = -100  # expect: MLB303
        return {"input_ids": ids, "attention_mask": mask, "labels": labels}


model = AutoModelForCausalLM.from_pretrained("gpt2-medium", dtype=torch.float32)
trainer = Trainer(
    model=model,
    args=TrainingArguments("faq-bot", num_train_epochs=3, per_device_train_batch_size=8, logging_steps=20),
    train_dataset=FaqDataset("faq.csv"),
)
trainer.train()
trainer.save_model("faq-bot/final")
