import time

import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM

LR = 2e-6
EPOCHS = 1
OUT = "checkpoints/medical"

torch.manual_seed(1234)
blocks = torch.load("pubmed_blocks.pt")
loader = DataLoader(blocks, batch_size=4, shuffle=True, pin_memory=True)

model = AutoModelForCausalLM.from_pretrained("Qwen/Qwen2.5-1.5B", dtype=torch.bfloat16).cuda()  # expect: MLB313
model.gradient_checkpointing_enable()
model.train()
optimizer = torch.optim.AdamW(model.parameters(), lr=LR, betas=(0.9, 0.95))

started = time.time()
for epoch in range(EPOCHS):
    for n, ids in enumerate(loader):
        ids = ids.cuda(non_blocking=True)
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if n % 50 == 0:
            print(f"[{time.time() - started:6.0f}s] step {n} loss {loss.item():.4f}")
model.save_pretrained(OUT)
