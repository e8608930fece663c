import argparse

import torch
from accelerate import Accelerator
from datasets import load_from_disk
from torch.utils.data import DataLoader
from transformers import AutoModelForMaskedLM, AutoTokenizer, DataCollatorForLanguageModeling, get_cosine_schedule_with_warmup

parser = argparse.ArgumentParser()
parser.add_argument("--max_train_steps", type=int, default=20000)
parser.add_argument("--warmup", type=int, default=1000)
args = parser.parse_args()

accelerator = Accelerator()
tokenizer = AutoTokenizer.from_pretrained("bert-base-cased")
model = AutoModelForMaskedLM.from_pretrained("bert-base-cased")
loader = DataLoader(load_from_disk("patents"), batch_size=32, shuffle=True, collate_fn=DataCollatorForLanguageModeling(tokenizer))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
scheduler = get_cosine_schedule_with_warmup(optimizer, args.warmup, args.max_train_steps)  # expect: MLB403
model, optimizer, loader, scheduler = accelerator.prepare(model, optimizer, loader, scheduler)
accelerator.print(f"{accelerator.num_processes} processes")

model.train()
global_step = 0
while global_step < args.max_train_steps:
    for batch in loader:
        accelerator.backward(model(**batch).loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        global_step += 1
        if global_step >= args.max_train_steps:
            break
accelerator.save_model(model, "bert-patents")
