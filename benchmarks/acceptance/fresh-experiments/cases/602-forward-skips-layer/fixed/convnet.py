import torch
import torch.nn as nn
import torch.nn.functional as F
from torchvision import datasets, transforms


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 32, 3, padding=1)
        self.conv3 = nn.Conv2d(32, 64, 3, padding=1)
        self.fc = nn.Linear(64 * 7 * 7, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        out = F.relu(self.conv2(x))
        out = F.max_pool2d(F.relu(self.conv3(out)), 2)
        return self.fc(torch.flatten(out, 1))


kana = datasets.KMNIST("data", transform=transforms.ToTensor())
loader = torch.utils.data.DataLoader(kana, batch_size=100, shuffle=True)
net = Net()
optimizer = torch.optim.Adadelta(net.parameters())
for epoch in range(14):
    running = 0.0
    for data, target in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(net(data), target)
        loss.backward()
        optimizer.step()
        running += loss.item()
    print("Epoch {}: {:.4f}".format(epoch, running / len(loader)))
torch.save(net.state_dict(), "kmnist.pt")
