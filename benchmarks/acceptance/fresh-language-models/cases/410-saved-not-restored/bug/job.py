from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel, get_linear_schedule_with_warmup


class Job:
    def __init__(self, snapshot, total_steps=100_000):
        self.snapshot = Path(snapshot)
        self.total_steps = total_steps
        self.step = 0
        self.lm = GPT2LMHeadModel(GPT2Config(n_layer=6)).cuda()
        self.opt = torch.optim.AdamW(self.lm.parameters(), lr=6e-4)
        self.warmup = get_linear_schedule_with_warmup(self.opt, 2000, total_steps)
        if self.snapshot.exists():
            self.restore()

    def save(self):
        blob = dict(lm=self.lm.state_dict(), opt=self.opt.state_dict(), sched=self.warmup.state_dict(), step=self.step)
        torch.save(blob, self.snapshot)

    def restore(self):
        blob = torch.load(self.snapshot, map_location="cpu")
        self.lm.load_state_dict(blob["lm"])
        self.opt.load_state_dict(blob["opt"])  # expect: MLB410
        self.step = blob["step"]

    def run(self, blocks):
        self.lm.train()
        while self.step < self.total_steps:
            ids = blocks[torch.randint(len(blocks), (16,))].cuda()
            self.lm(ids, labels=ids).loss.backward()
            self.opt.step()
            self.warmup.step()
            self.opt.zero_grad()
            self.step += 1
            if self.step % 1000 == 0:
                self.save()


if __name__ == "__main__":
    Job("snapshot.pt").run(torch.load("blocks.pt"))
