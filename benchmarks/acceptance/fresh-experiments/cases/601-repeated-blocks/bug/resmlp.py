import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.branch = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())

    def forward(self, x):
        return x + self.branch(x)


class TabularNet(nn.Module):
    def __init__(self, n_in, n_out, width=256, depth=6):
        super().__init__()
        self.stem = nn.Linear(n_in, width)
        self.blocks = nn.ModuleList([Residual(width)] * depth)  # expect: MLB601
        self.head = nn.Linear(width, n_out)

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


if __name__ == "__main__":
    net = TabularNet(93, 9)
    opt = torch.optim.AdamW(net.parameters())
    products = DataLoader(TensorDataset(*torch.load("otto.pt")), batch_size=256, shuffle=True)
    for epoch in range(30):
        for x, y in products:
            opt.zero_grad()
            nn.functional.cross_entropy(net(x), y).backward()
            opt.step()
    torch.save(net.state_dict(), "otto_net.pt")
