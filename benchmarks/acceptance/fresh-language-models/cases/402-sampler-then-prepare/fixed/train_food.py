"""Food-101 baseline. Start with accelerate launch."""

import timm
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from torchvision import datasets, transforms as T

accelerator = Accelerator(mixed_precision="bf16")
pipeline = T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor()])
food = datasets.Food101("data", split="train", transform=pipeline)

train_loader = DataLoader(food, batch_size=64, shuffle=True, num_workers=6)

model = timm.create_model("resnet50", num_classes=101)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
criterion = torch.nn.CrossEntropyLoss()
model, optimizer, train_loader = accelerator.prepare(model, optimizer, train_loader)

for epoch in range(50):
    model.train()
    total = 0.0
    for x, y in train_loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        accelerator.backward(loss)
        optimizer.step()
        total += loss.item()
    accelerator.print(f"epoch {epoch}: {total / len(train_loader):.4f}")
    accelerator.save_state(f"states/epoch{epoch}")
accelerator.end_training()
