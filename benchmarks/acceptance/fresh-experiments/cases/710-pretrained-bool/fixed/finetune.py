import argparse

import timm
import torch
from torchvision.datasets import OxfordIIITPet


def get_args():
    parser = argparse.ArgumentParser("pet breeds")
    parser.add_argument("--arch", default="resnet34")
    parser.add_argument("--lr", type=float, default=3e-4)
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True, help="start from ImageNet weights")
    parser.add_argument("--epochs", type=int, default=10)
    return parser.parse_args()


def main(args):
    pets = OxfordIIITPet("data", transform=timm.data.create_transform(224, is_training=True))
    loader = torch.utils.data.DataLoader(pets, batch_size=64, shuffle=True)
    model = timm.create_model(args.arch, pretrained=args.pretrained, num_classes=37).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
    model.train()
    for epoch in range(args.epochs):
        for images, breeds in loader:
            loss = torch.nn.functional.cross_entropy(model(images.cuda()), breeds.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        torch.save(model.state_dict(), f"{args.arch}_{epoch}.pt")


if __name__ == "__main__":
    main(get_args())
