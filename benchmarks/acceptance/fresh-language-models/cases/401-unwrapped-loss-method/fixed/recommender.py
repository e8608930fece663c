import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class TwoTower(nn.Module):
    def __init__(self, users, items, dim=64):
        super().__init__()
        self.user = nn.Embedding(users, dim)
        self.item = nn.Embedding(items, dim)

    def bpr_loss(self, u, pos, neg):
        margin = (self.user(u) * (self.item(pos) - self.item(neg))).sum(-1)
        return nn.functional.softplus(-margin).mean()

    def forward(self, u, pos, neg):
        return self.bpr_loss(u, pos, neg)


acc = Accelerator()
triples = DataLoader(TensorDataset(*torch.load("triples.pt")), batch_size=4096, shuffle=True)
towers = TwoTower(138_000, 27_000)
opt = torch.optim.Adam(towers.parameters(), lr=2e-3)
towers, opt, triples = acc.prepare(towers, opt, triples)
acc.print(f"training on {acc.num_processes} GPUs")

for epoch in range(20):
    for u, pos, neg in triples:
        loss = towers(u, pos, neg)
        acc.backward(loss)
        opt.step()
        opt.zero_grad()
    acc.print(epoch, loss.item())

acc.save(acc.unwrap_model(towers).state_dict(), "towers.pt")
