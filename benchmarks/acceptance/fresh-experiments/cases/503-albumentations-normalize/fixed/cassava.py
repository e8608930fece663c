import albumentations as A
import cv2
import pandas as pd
import timm
import torch
from albumentations.pytorch import ToTensorV2


class Cassava(torch.utils.data.Dataset):
    def __init__(self, frame, aug):
        self.frame = frame
        self.aug = aug

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, i):
        row = self.frame.iloc[i]
        image = cv2.cvtColor(cv2.imread(f"train_images/{row.image_id}"), cv2.COLOR_BGR2RGB)
        return self.aug(image=image)["image"], int(row.label)


train_aug = A.Compose([A.Resize(384, 384), A.HorizontalFlip(), A.Normalize(), ToTensorV2()])
loader = torch.utils.data.DataLoader(Cassava(pd.read_csv("train.csv"), train_aug), batch_size=24, shuffle=True)
net = timm.create_model("resnext50_32x4d", pretrained=True, num_classes=5).cuda()
optim = torch.optim.AdamW(net.parameters(), lr=1e-4)

net.train()
for epoch in range(10):
    for images, labels in loader:
        loss = torch.nn.functional.cross_entropy(net(images.cuda()), labels.cuda())
        optim.zero_grad()
        loss.backward()
        optim.step()
    torch.save(net.state_dict(), f"cassava_e{epoch}.pth")
