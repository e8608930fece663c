import torch
from datasets import load_dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq, Trainer, TrainingArguments

BASE = "Qwen/Qwen2.5-1.5B"
PROMPT = "### Schema:\n{schema}\n\n### Question:\n{question}\n\n### SQL:\n"


def encode(example, tok):
    prompt_ids = tok(PROMPT.format(**example), add_special_tokens=False)["input_ids"]
    answer_ids = tok(example["sql"], add_special_tokens=False)["input_ids"]  # expect: MLB303
    input_ids = prompt_ids + answer_ids
    return {
        "input_ids": input_ids,
        "attention_mask": [1] * len(input_ids),
        "labels": [-100] * len(prompt_ids) + answer_ids,
    }


def main():
    tok = AutoTokenizer.from_pretrained(BASE)
    model = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.bfloat16)
    model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM"))
    data = load_dataset("json", data_files="sql_pairs.jsonl", split="train")
    data = data.map(encode, fn_kwargs={"tok": tok}, remove_columns=data.column_names)
    cfg = TrainingArguments("sql-lora", learning_rate=2e-4, bf16=True, num_train_epochs=2)
    Trainer(model, cfg, data_collator=DataCollatorForSeq2Seq(tok), train_dataset=data).train()
    model.save_pretrained("sql-lora/adapter")


if __name__ == "__main__":
    main()
