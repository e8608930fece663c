import functools
import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp.wrap import size_based_auto_wrap_policy
from torch.utils.data import DataLoader, DistributedSampler
from transformers import AutoModelForCausalLM

dist.init_process_group("nccl")
local_rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local_rank)

corpus = torch.load("packed.pt")
sampler = DistributedSampler(corpus)
loader = DataLoader(corpus, batch_size=4, sampler=sampler)

policy = functools.partial(size_based_auto_wrap_policy, min_num_params=20_000_000)
model = AutoModelForCausalLM.from_pretrained("EleutherAI/pythia-2.8b", dtype=torch.float32)
model = FSDP(model, auto_wrap_policy=policy, device_id=local_rank)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

model.train()
for epoch in range(2):
    sampler.set_epoch(epoch)
    for ids in loader:
        ids = ids.to(local_rank)
        model(input_ids=ids, labels=ids).loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # expect: MLB404
        optimizer.step()
        optimizer.zero_grad()
        if dist.get_rank() == 0:
            print(f"grad norm {norm.item():.2f}")

weights = model.state_dict()
if dist.get_rank() == 0:
    torch.save(weights, "pythia_ft.pt")
dist.destroy_process_group()
