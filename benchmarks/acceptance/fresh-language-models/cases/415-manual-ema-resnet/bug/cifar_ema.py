import copy

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms


@torch.no_grad()
def update_ema(shadow, live, decay=0.999):
    for s, p in zip(shadow.parameters(), live.parameters()):  # expect: MLB415
        s.mul_(decay).add_(p, alpha=1 - decay)


@torch.no_grad()
def accuracy(net, loader):
    net.eval()
    correct = sum((net(x.cuda()).argmax(1) == y.cuda()).sum().item() for x, y in loader)
    return correct / len(loader.dataset)


full = datasets.CIFAR10("data", transform=transforms.ToTensor())
train_part, val_part = torch.utils.data.random_split(full, [45000, 5000])
train_loader = DataLoader(train_part, 128, shuffle=True)
val_loader = DataLoader(val_part, 500)
model = models.resnet18(num_classes=10).cuda()
ema_model = copy.deepcopy(model).eval()
optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)

for epoch in range(100):
    model.train()
    for x, y in train_loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x.cuda()), y.cuda()).backward()
        optimizer.step()
        update_ema(ema_model, model)
    print(f"epoch {epoch} ema val acc {accuracy(ema_model, val_loader):.4f}")
torch.save(ema_model.state_dict(), "ema.pt")
