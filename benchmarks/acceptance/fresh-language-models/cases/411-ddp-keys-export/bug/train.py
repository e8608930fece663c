import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchvision.models import mobilenet_v3_small

dist.init_process_group("nccl")
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
signs = TensorDataset(*torch.load("signs.pt"))
sampler = DistributedSampler(signs)
loader = DataLoader(signs, batch_size=128, sampler=sampler)
model = mobilenet_v3_small(num_classes=43).to(device)
model = torch.nn.parallel.DistributedDataParallel(model, device_ids=[device.index])
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-3)

for epoch in range(30):
    sampler.set_epoch(epoch)
    for crops, kinds in loader:
        loss = torch.nn.functional.cross_entropy(model(crops.to(device)), kinds.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

if dist.get_rank() == 0:
    torch.save({"state_dict": model.state_dict(), "classes": 43}, "out/signs.ckpt")
dist.destroy_process_group()
