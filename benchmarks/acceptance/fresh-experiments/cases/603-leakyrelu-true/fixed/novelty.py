import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def down(c_in, c_out):
    return nn.Sequential(
        nn.Conv2d(c_in, c_out, 4, 2, 1, bias=False),
        nn.BatchNorm2d(c_out),
        nn.LeakyReLU(inplace=True),
    )


def up(c_in, c_out):
    return nn.Sequential(nn.ConvTranspose2d(c_in, c_out, 4, 2, 1), nn.ReLU(True))


def main():
    tf = transforms.Compose([transforms.Resize((128, 128)), transforms.ToTensor()])
    good_parts = DataLoader(datasets.ImageFolder("mvtec/bottle/train", tf), batch_size=16, shuffle=True)
    ae = nn.Sequential(down(3, 32), down(32, 64), up(64, 32), up(32, 16), nn.Conv2d(16, 3, 1))
    adam = torch.optim.Adam(ae.parameters(), 2e-4, betas=(0.5, 0.999))
    for epoch in range(150):
        for batch, _ in good_parts:
            error = nn.functional.mse_loss(ae(batch), batch)
            adam.zero_grad()
            error.backward()
            adam.step()
        print(epoch, error.item())
    torch.save(ae.state_dict(), "bottle_ae.pt")


if __name__ == "__main__":
    main()
