import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter

criterion = nn.CrossEntropyLoss()


def train_one_epoch(model, loader, optimizer):
    model.train()
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()


@torch.no_grad()
def validate(model, loader):
    model.eval()
    loss_sum, correct = 0.0, 0
    for x, y in loader:
        logits = model(x)
        loss_sum += criterion(logits, y).item()
        correct += logits.argmax(1).eq(y).sum().item()
    n = len(loader.dataset)
    return loss_sum / n, correct / n  # expect: MLB701


if __name__ == "__main__":
    train_loader = DataLoader(TensorDataset(*torch.load("letters_train.pt")), 64, shuffle=True)
    valid_loader = DataLoader(TensorDataset(*torch.load("letters_valid.pt")), 256)
    model = nn.Sequential(nn.Linear(16, 200), nn.ReLU(), nn.Linear(200, 26))
    optimizer = torch.optim.Adam(model.parameters())
    writer = SummaryWriter("tb/letters")
    for epoch in range(40):
        train_one_epoch(model, train_loader, optimizer)
        val_loss, val_acc = validate(model, valid_loader)
        writer.add_scalars("valid", {"loss": val_loss, "acc": val_acc}, epoch)
    writer.close()
