import timm
import torch
from timm.utils import ModelEmaV3
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder


class Engine:
    def __init__(self, classes, accum_steps=16, device="cuda"):
        self.device = device
        self.accum_steps = accum_steps
        self.model = timm.create_model("convnext_tiny", num_classes=classes).to(device)
        self.ema = ModelEmaV3(self.model, decay=0.999)
        self.opt = torch.optim.AdamW(self.model.parameters(), lr=1e-3)
        self.criterion = torch.nn.CrossEntropyLoss(label_smoothing=0.1)

    def run_epoch(self, loader):
        self.model.train()
        running = 0.0
        for i, (images, target) in enumerate(loader):
            loss = self.criterion(self.model(images.to(self.device)), target.to(self.device))
            (loss / self.accum_steps).backward()
            if (i + 1) % self.accum_steps == 0:
                self.opt.step()
                self.opt.zero_grad(set_to_none=True)
            self.ema.update(self.model)  # expect: MLB075
            running += loss.item()
        return running / len(loader)


if __name__ == "__main__":
    data = ImageFolder("birds/train", timm.data.create_transform(224, is_training=True))
    batches = DataLoader(data, batch_size=32, shuffle=True, num_workers=8)
    engine = Engine(len(data.classes))
    for epoch in range(90):
        print(epoch, engine.run_epoch(batches))
        torch.save(engine.ema.module.state_dict(), f"ema_{epoch:02d}.pth")
