import torch
import torch.nn as nn
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, random_split
from torchvision import datasets, transforms

torch.manual_seed(0)
full = datasets.FashionMNIST("data", transform=transforms.ToTensor())
train_set, val_set = random_split(full, [54000, 6000])
train_dl = DataLoader(train_set, batch_size=64, shuffle=True)
val_dl = DataLoader(val_set, batch_size=500)

net = nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 10))
criterion = nn.CrossEntropyLoss()
opt = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
sched = StepLR(opt, step_size=10, gamma=0.1)

for epoch in range(30):
    net.train()
    for xb, yb in train_dl:
        opt.zero_grad()
        criterion(net(xb), yb).backward()
        opt.step()

    net.eval()
    val_loss = 0.0
    with torch.no_grad():
        for xb, yb in val_dl:
            val_loss += criterion(net(xb), yb).item()
    val_loss /= len(val_dl)
    sched.step(val_loss)  # expect: MLB076
    print(f"{epoch:02d} val_loss={val_loss:.4f} lr={sched.get_last_lr()[0]:.5f}")

torch.save(net.state_dict(), "fashion.pt")
