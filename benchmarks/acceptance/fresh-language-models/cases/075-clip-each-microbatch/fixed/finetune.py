import logging

import torch
from accelerate import Accelerator
from datasets import load_dataset
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer, DataCollatorWithPadding

logging.basicConfig(level=logging.INFO)
log = logging.getLogger("finetune")
NAME = "roberta-base"

accelerator = Accelerator(gradient_accumulation_steps=8)
tok = AutoTokenizer.from_pretrained(NAME)
reviews = load_dataset("stanfordnlp/imdb", split="train")
reviews = reviews.map(lambda r: tok(r["text"], truncation=True), batched=True, remove_columns=["text"])
loader = DataLoader(reviews, batch_size=4, shuffle=True, collate_fn=DataCollatorWithPadding(tok))
model = AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=2)
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

model.train()
for epoch in range(3):
    for step, batch in enumerate(loader):
        with accelerator.accumulate(model):
            loss = model(**batch).loss
            accelerator.backward(loss)
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        if step % 200 == 0:
            log.info("epoch %d step %d loss %.4f", epoch, step, loss.item())

accelerator.wait_for_everyone()
accelerator.save_model(model, "out/imdb")
