from pathlib import Path

import torch
import torch.nn as nn
import torch.nn.functional as F

text = Path("input.txt").read_text()
chars = sorted(set(text))
stoi = {c: i for i, c in enumerate(chars)}
data = torch.tensor([stoi[c] for c in text])
ctx = 128


class CharLM(nn.Module):
    def __init__(self, vocab_size, d=192):
        super().__init__()
        self.tok_emb = nn.Embedding(vocab_size, d)
        self.pos_emb = nn.Embedding(ctx, d)
        self.blocks = nn.TransformerEncoder(nn.TransformerEncoderLayer(d, 6, batch_first=True), num_layers=4)
        self.lm_head = nn.Linear(d, vocab_size)

    def forward(self, idx):
        n = idx.size(1)
        h = self.tok_emb(idx) + self.pos_emb(torch.arange(n, device=idx.device))
        h = self.blocks(h)  # expect: MLB310
        return self.lm_head(h)


model = CharLM(len(chars))
opt = torch.optim.AdamW(model.parameters(), lr=3e-4)
for it in range(10000):
    offsets = torch.randint(0, len(data) - ctx - 1, (32,))
    seq = torch.stack([data[o : o + ctx + 1] for o in offsets])
    x, y = seq[:, :-1], seq[:, 1:]
    loss = F.cross_entropy(model(x).reshape(-1, len(chars)), y.reshape(-1))
    opt.zero_grad()
    loss.backward()
    opt.step()
    if it % 500 == 0:
        print(it, round(loss.item(), 3))
torch.save({"weights": model.state_dict(), "chars": chars}, "charlm.pt")
