import argparse

import torch
import torchvision as tv

parser = argparse.ArgumentParser()
parser.add_argument("--resume", default=None)
parser.add_argument("--epochs", type=int, default=120)
args = parser.parse_args()

svhn = tv.datasets.SVHN("data", transform=tv.transforms.ToTensor())
loader = torch.utils.data.DataLoader(svhn, batch_size=128, shuffle=True)
model = tv.models.resnet18(num_classes=10).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones=[60, 90])

start_epoch = 0
if args.resume:
    ckpt = torch.load(args.resume)
    model.load_state_dict(ckpt["model"])
    optimizer.load_state_dict(ckpt["optimizer"])  # expect: MLB410
    start_epoch = ckpt["epoch"] + 1
    print("resuming at", start_epoch)

for epoch in range(start_epoch, args.epochs):
    model.train()
    for x, y in loader:
        loss = torch.nn.functional.cross_entropy(model(x.cuda()), y.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    scheduler.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
    torch.save(state, "last.pth")
