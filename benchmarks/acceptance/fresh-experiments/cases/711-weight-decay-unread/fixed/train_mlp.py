import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--momentum", type=float, default=0.9)
parser.add_argument("--weight-decay", type=float, default=5e-4)
parser.add_argument("--batch-size", type=int, default=128)
parser.add_argument("--epochs", type=int, default=50)
args = parser.parse_args()

genes, tissue = torch.load("expression.pt")
loader = DataLoader(TensorDataset(genes, tissue), batch_size=args.batch_size, shuffle=True)
model = nn.Sequential(nn.Linear(5000, 512), nn.ReLU(), nn.Linear(512, 30))
optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=args.momentum, weight_decay=args.weight_decay)
loss_fn = nn.CrossEntropyLoss()

for epoch in range(args.epochs):
    losses = []
    for x, y in loader:
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(f"[{epoch + 1}/{args.epochs}] {sum(losses) / len(losses):.4f}")

torch.save(model.state_dict(), "tissue.pt")
