from pathlib import Path

import cv2
import segmentation_models_pytorch as smp
import torch
from torch.utils.data import DataLoader, Dataset


class Streets(Dataset):
    def __init__(self, root, size=(512, 256)):
        self.root, self.size = Path(root), size
        self.stems = sorted(p.stem for p in (self.root / "images").glob("*.jpg"))

    def __len__(self):
        return len(self.stems)

    def __getitem__(self, i):
        image = cv2.imread(str(self.root / "images" / f"{self.stems[i]}.jpg"))[:, :, ::-1].copy()
        mask = cv2.imread(str(self.root / "labels" / f"{self.stems[i]}.png"), cv2.IMREAD_GRAYSCALE)
        image = cv2.resize(image, self.size)
        mask = cv2.resize(mask, self.size, interpolation=cv2.INTER_NEAREST)
        return torch.from_numpy(image).permute(2, 0, 1).float() / 255, torch.from_numpy(mask).long()


unet = smp.Unet("resnet34", classes=19).cuda()
criterion = torch.nn.CrossEntropyLoss(ignore_index=255)
optimizer = torch.optim.Adam(unet.parameters(), lr=3e-4)
loader = DataLoader(Streets("streets/train"), batch_size=8, shuffle=True)

for epoch in range(40):
    for images, masks in loader:
        optimizer.zero_grad()
        loss = criterion(unet(images.cuda()), masks.cuda())
        loss.backward()
        optimizer.step()
    print(epoch, loss.item())
torch.save(unet.state_dict(), "streets.pt")
