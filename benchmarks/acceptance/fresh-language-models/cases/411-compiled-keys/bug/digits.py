import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision.datasets import MNIST
from torchvision.transforms import ToTensor

WEIGHTS = "digits.pt"


def build():
    return nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 26 * 26, 10))


def train():
    net = build()
    fast = torch.compile(net)
    opt = torch.optim.Adam(fast.parameters())
    for _ in range(3):
        for x, y in DataLoader(MNIST("data", transform=ToTensor()), 128, shuffle=True):
            opt.zero_grad()
            nn.functional.cross_entropy(fast(x), y).backward()
            opt.step()
    torch.save(fast.state_dict(), WEIGHTS)


def test():
    net = build()
    net.load_state_dict(torch.load(WEIGHTS))  # expect: MLB411
    net.eval()
    held_out = MNIST("data", train=False, transform=ToTensor())
    with torch.no_grad():
        right = sum((net(x).argmax(1) == y).sum().item() for x, y in DataLoader(held_out, 1000))
    print("test accuracy", right / len(held_out))


if __name__ == "__main__":
    train()
    test()
