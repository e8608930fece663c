import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def evaluate(model, loader):
    model.eval()
    total = 0.0
    with torch.no_grad():
        for past, future in loader:
            total += nn.functional.mse_loss(model(past), future).item() * len(past)
    return total / len(loader.dataset)


def fit(model, train_loader, val_loader, epochs, path):
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    lowest = float("inf")
    for epoch in range(1, epochs + 1):
        model.train()
        for past, future in train_loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(past), future).backward()
            optimizer.step()
        val_mse = evaluate(model, val_loader)
        if val_mse < lowest:
            lowest = val_mse
            torch.save(model.state_dict(), path)
            print(f"epoch {epoch}: improved to {val_mse:.5f}")


if __name__ == "__main__":
    tr = DataLoader(TensorDataset(*torch.load("load_2019_2022.pt")), batch_size=64, shuffle=True)
    va = DataLoader(TensorDataset(*torch.load("load_2023.pt")), batch_size=256)
    fit(nn.Sequential(nn.Linear(168, 256), nn.ReLU(), nn.Linear(256, 24)), tr, va, 100, "best.pt")
