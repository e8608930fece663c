import glob
import json

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset


class ClickLog(IterableDataset):
    def __init__(self, pattern):
        self.shards = sorted(glob.glob(pattern))

    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        mine = self.shards if info is None else self.shards[info.id :: info.num_workers]
        for shard in mine:
            with open(shard) as lines:
                for line in lines:
                    event = json.loads(line)
                    yield torch.tensor(event["features"]), torch.tensor([float(event["clicked"])])


def main():
    stream = DataLoader(ClickLog("logs/day-*.jsonl"), batch_size=1024, num_workers=8)
    ctr = nn.Sequential(nn.Linear(39, 256), nn.ReLU(), nn.Linear(256, 1))
    bce = nn.BCEWithLogitsLoss()
    opt = torch.optim.Adagrad(ctr.parameters(), lr=0.02)
    for seen, (x, clicked) in enumerate(stream):
        loss = bce(ctr(x), clicked)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if seen % 1000 == 0:
            print(seen, loss.item())
    torch.save(ctr.state_dict(), "ctr.pt")


if __name__ == "__main__":
    main()
