import torch
from accelerate import Accelerator
from torch import nn
from torch.utils import data


def make_loader(path, world, rank):
    dataset = data.TensorDataset(*torch.load(path))
    sampler = data.DistributedSampler(dataset, num_replicas=world, rank=rank, shuffle=True)
    return data.DataLoader(dataset, batch_size=512, sampler=sampler), sampler


class Runner:
    def __init__(self, path):
        self.accelerator = Accelerator()
        net = nn.Sequential(nn.Linear(54, 512), nn.SiLU(), nn.Linear(512, 7))
        optim = torch.optim.AdamW(net.parameters(), 1e-3)
        self.net, self.optim = self.accelerator.prepare(net, optim)
        loader, self.sampler = make_loader(path, self.accelerator.num_processes, self.accelerator.process_index)
        self.loader = self.accelerator.prepare(loader)  # expect: MLB402

    def run(self, epochs):
        device = self.accelerator.device
        for epoch in range(epochs):
            self.sampler.set_epoch(epoch)
            for rows, cover in self.loader:
                loss = nn.functional.cross_entropy(self.net(rows.to(device)), cover.to(device))
                self.accelerator.backward(loss)
                self.optim.step()
                self.optim.zero_grad()
        self.accelerator.save_model(self.net, "covertype")


if __name__ == "__main__":
    Runner("covertype.pt").run(25)
