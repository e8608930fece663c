import torch
from datasets import load_dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer, TrainingArguments

base = "google/gemma-2-2b-it"
tok = AutoTokenizer.from_pretrained(base)


def render(row):
    return {"text": tok.apply_chat_template(row["messages"], tokenize=False)}


def to_ids(rows):
    return tok(rows["text"], truncation=True, max_length=2048)  # expect: MLB308


chats = load_dataset("json", data_files="chats.jsonl", split="train").map(render)
chats = chats.map(to_ids, batched=True, remove_columns=chats.column_names)

lm = AutoModelForCausalLM.from_pretrained(base, dtype=torch.bfloat16)
lm = get_peft_model(lm, LoraConfig(r=8, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM"))
lm.print_trainable_parameters()

trainer = Trainer(
    model=lm,
    args=TrainingArguments("gemma-chats", bf16=True, learning_rate=1e-4, per_device_train_batch_size=2),
    train_dataset=chats,
    data_collator=DataCollatorForLanguageModeling(tok, mlm=False),
)
trainer.train()
lm.save_pretrained("gemma-chats/adapter")
