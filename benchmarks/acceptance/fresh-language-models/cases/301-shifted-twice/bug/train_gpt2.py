import numpy as np
import torch
from transformers import GPT2LMHeadModel

BLOCK = 512
BATCH = 8
STEPS = 5000
device = torch.device("cuda")
tokens = torch.from_numpy(np.fromfile("corpus.bin", dtype=np.uint16).astype(np.int64))


def sample_windows():
    starts = torch.randint(len(tokens) - BLOCK - 1, (BATCH,))
    return torch.stack([tokens[s : s + BLOCK + 1] for s in starts]).to(device)


model = GPT2LMHeadModel.from_pretrained("gpt2").to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, weight_decay=0.01)
model.train()

for step in range(STEPS):
    window = sample_windows()
    inputs = window[:, :-1]
    targets = window[:, 1:].contiguous()
    out = model(input_ids=inputs, labels=targets)  # expect: MLB301
    out.loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    if step % 100 == 0:
        print(f"step {step} ppl {out.loss.exp().item():.1f}")

model.save_pretrained("gpt2-legal")
