import argparse

import torch
from datasets import load_from_disk
from transformers import LlamaForCausalLM, TrainingArguments

from monitored import MonitoredTrainer

cli = argparse.ArgumentParser()
cli.add_argument("--data", required=True)
cli.add_argument("--accum", type=int, default=8)
ns = cli.parse_args()

llama = LlamaForCausalLM.from_pretrained("meta-llama/Llama-3.2-1B", dtype=torch.float32)
blocks = load_from_disk(ns.data)
blocks = blocks.map(lambda row: {"labels": row["input_ids"]})
settings = TrainingArguments("ckpt", gradient_accumulation_steps=ns.accum, bf16=True, max_steps=3000)
trainer = MonitoredTrainer(model=llama, args=settings, train_dataset=blocks)
trainer.train()
trainer.save_model("ckpt/last")
