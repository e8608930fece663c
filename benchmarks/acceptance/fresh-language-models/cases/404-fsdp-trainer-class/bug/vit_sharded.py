import torch
from torch import distributed, nn
from torch.distributed import fsdp
from torch.nn.utils import clip_grad_norm_
from torchvision import datasets, models, transforms


def shard(module):
    return fsdp.FullyShardedDataParallel(
        module, sharding_strategy=fsdp.ShardingStrategy.SHARD_GRAD_OP, device_id=torch.cuda.current_device(), use_orig_params=True
    )


class VitTrainer:
    max_norm = 0.5

    def __init__(self):
        self.net = shard(models.vit_l_16())
        self.opt = torch.optim.AdamW(self.net.parameters(), lr=3e-4, weight_decay=0.1)

    def step(self, images, labels):
        self.opt.zero_grad()
        loss = nn.functional.cross_entropy(self.net(images.cuda()), labels.cuda())
        loss.backward()
        clip_grad_norm_(self.net.parameters(), max_norm=self.max_norm)  # expect: MLB404
        self.opt.step()
        return loss.item()


if __name__ == "__main__":
    distributed.init_process_group("nccl")
    torch.cuda.set_device(distributed.get_rank() % torch.cuda.device_count())
    imagenet = datasets.ImageFolder("imagenet/train", transforms.Compose([transforms.RandomResizedCrop(224), transforms.ToTensor()]))
    sampler = torch.utils.data.DistributedSampler(imagenet)
    loader = torch.utils.data.DataLoader(imagenet, 64, sampler=sampler, num_workers=8)
    trainer = VitTrainer()
    for epoch in range(90):
        sampler.set_epoch(epoch)
        losses = [trainer.step(x, y) for x, y in loader]
        print(epoch, sum(losses) / len(losses))
