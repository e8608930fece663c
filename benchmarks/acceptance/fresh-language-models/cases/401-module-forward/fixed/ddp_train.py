import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
import torchvision
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler


def main():
    dist.init_process_group("nccl")
    gpu = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(gpu)
    data = torchvision.datasets.CIFAR100("data", transform=torchvision.transforms.ToTensor())
    sampler = DistributedSampler(data)
    loader = DataLoader(data, batch_size=128, sampler=sampler, num_workers=4)
    model = DDP(torchvision.models.resnet34(num_classes=100).to(gpu), device_ids=[gpu])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    for epoch in range(60):
        sampler.set_epoch(epoch)
        model.train()
        for images, labels in loader:
            logits = model(images.to(gpu))
            loss = F.cross_entropy(logits, labels.to(gpu))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if dist.get_rank() == 0:
            torch.save(model.module.state_dict(), f"r34_{epoch}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
