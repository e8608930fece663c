import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, models
from torchvision.transforms import v2

augment = v2.Compose([v2.RandomResizedCrop(32), v2.RandomHorizontalFlip(), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


def two_views(img):
    return augment(img), augment(img)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--temperature", type=float, default=0.2)
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    loader = DataLoader(datasets.CIFAR10("data", transform=two_views), batch_size=256, shuffle=True)

    backbone = models.resnet18(num_classes=512).to(device)
    projector = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 128)).to(device)
    optimizer = torch.optim.AdamW(backbone.parameters(), lr=1e-3)  # expect: MLB074

    for epoch in range(args.epochs):
        for (a, b), _ in loader:
            za = F.normalize(projector(backbone(a.to(device))), dim=1)
            zb = F.normalize(projector(backbone(b.to(device))), dim=1)
            loss = F.cross_entropy(za @ zb.T / args.temperature, torch.arange(len(za), device=device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: last loss {loss.item():.3f}")
    torch.save(backbone.state_dict(), "backbone.pt")


if __name__ == "__main__":
    main()
