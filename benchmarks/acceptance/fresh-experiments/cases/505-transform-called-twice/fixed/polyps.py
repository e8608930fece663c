import os

import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.functional import to_tensor


class Polyps(torch.utils.data.Dataset):
    def __init__(self, root):
        self.root = root
        self.files = sorted(os.listdir(f"{root}/images"))
        self.augment = v2.Compose([v2.RandomCrop(320, pad_if_needed=True), v2.RandomHorizontalFlip()])

    def __len__(self):
        return len(self.files)

    def __getitem__(self, k):
        image = to_tensor(Image.open(f"{self.root}/images/{self.files[k]}").convert("RGB"))
        mask = to_tensor(Image.open(f"{self.root}/masks/{self.files[k]}").convert("L"))
        image, mask = self.augment(tv_tensors.Image(image), tv_tensors.Mask(mask))
        return image, mask


if __name__ == "__main__":
    model = smp.FPN(classes=1)
    opt = torch.optim.AdamW(model.parameters(), 2e-4)
    for epoch in range(25):
        for x, m in torch.utils.data.DataLoader(Polyps("kvasir"), batch_size=8, shuffle=True):
            loss = torch.nn.functional.binary_cross_entropy_with_logits(model(x), m)
            opt.zero_grad()
            loss.backward()
            opt.step()
        torch.save(model.state_dict(), f"fpn-{epoch}.pt")
