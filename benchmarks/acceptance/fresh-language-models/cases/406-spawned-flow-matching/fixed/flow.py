import random

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn


def seed_all(seed):
    random.seed(seed)
    torch.manual_seed(seed)


def worker(rank, world_size, seed):
    dist.init_process_group("nccl", rank=rank, world_size=world_size)
    torch.cuda.set_device(rank)
    seed_all(seed + rank)
    latents = torch.load("latents.pt")
    sampler = torch.utils.data.DistributedSampler(latents)
    loader = torch.utils.data.DataLoader(latents, batch_size=512, sampler=sampler)
    field = nn.Sequential(nn.Linear(129, 1024), nn.SiLU(), nn.Linear(1024, 128)).to(rank)
    field = nn.parallel.DistributedDataParallel(field, device_ids=[rank])
    opt = torch.optim.Adam(field.parameters(), lr=2e-4)

    for epoch in range(300):
        sampler.set_epoch(epoch)
        for x1 in loader:
            x1 = x1.to(rank)
            x0 = torch.randn(x1.shape, device=rank)
            t = torch.rand(len(x1), 1, device=rank)
            velocity = field(torch.cat([(1 - t) * x0 + t * x1, t], dim=1))
            loss = (velocity - (x1 - x0)).pow(2).mean()
            opt.zero_grad()
            loss.backward()
            opt.step()
    if rank == 0:
        torch.save(field.module.state_dict(), "flow.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    gpus = torch.cuda.device_count()
    mp.spawn(worker, args=(gpus, 7), nprocs=gpus)
