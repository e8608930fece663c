# %%
import torch
import transformers
from datasets import load_dataset

model_id = "Qwen/Qwen2.5-0.5B"
MAX_LEN = 512
tokenizer = transformers.AutoTokenizer.from_pretrained(model_id)
tokenizer.pad_token = "<|fim_pad|>"
model = transformers.AutoModelForCausalLM.from_pretrained(model_id, dtype=torch.float32)


# %%
def tokenize(sample):
    prompt = f"Ticket: {sample['ticket']}\nReply:"
    n_prompt = len(tokenizer(prompt)["input_ids"])
    out = tokenizer(prompt + " " + sample["reply"] + tokenizer.eos_token, max_length=MAX_LEN, truncation=True, padding="max_length")
    labels = [t if m else -100 for t, m in zip(out["input_ids"], out["attention_mask"])]
    out["labels"] = ([-100] * n_prompt + labels[n_prompt:])[:MAX_LEN]
    return out


tickets = load_dataset("csv", data_files="tickets.csv")["train"]
tokenized = tickets.map(tokenize, remove_columns=tickets.column_names)

# %%
trainer = transformers.Trainer(
    model=model,
    train_dataset=tokenized,
    args=transformers.TrainingArguments(output_dir="support", max_steps=1500, learning_rate=1e-5),
    data_collator=transformers.default_data_collator,
)
trainer.train()
model.save_pretrained("support/final")
