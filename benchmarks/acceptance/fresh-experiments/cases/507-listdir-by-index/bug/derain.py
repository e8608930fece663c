import os

import torch
from torch import nn
from torchvision.io import decode_image


class RainPairs(torch.utils.data.Dataset):
    def __init__(self, rainy_dir, clear_dir):
        self.rainy_dir, self.clear_dir = rainy_dir, clear_dir
        self.rainy = os.listdir(rainy_dir)
        self.clear = os.listdir(clear_dir)  # expect: MLB507
        assert len(self.rainy) == len(self.clear)

    def __len__(self):
        return len(self.rainy)

    def __getitem__(self, index):
        source = decode_image(os.path.join(self.rainy_dir, self.rainy[index]))
        target = decode_image(os.path.join(self.clear_dir, self.clear[index]))
        return source.float() / 255, target.float() / 255


pairs = torch.utils.data.DataLoader(RainPairs("rain/input", "rain/target"), batch_size=16, shuffle=True)
streaks = nn.Sequential(nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 3, 3, padding=1))
opt = torch.optim.Adam(streaks.parameters(), lr=2e-4)
for epoch in range(50):
    for rainy, clear in pairs:
        loss = nn.functional.l1_loss(rainy - streaks(rainy), clear)
        opt.zero_grad()
        loss.backward()
        opt.step()
    print("epoch", epoch, "last L1", loss.item())
torch.save(streaks.state_dict(), "derain.pt")
