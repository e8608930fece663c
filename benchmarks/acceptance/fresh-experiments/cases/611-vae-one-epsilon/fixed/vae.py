import torch
import torch.nn.functional as F
from torch import nn
from torchvision import datasets, transforms


class VAE(nn.Module):
    def __init__(self, latent=20):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(784, 400), nn.ReLU())
        self.to_mu = nn.Linear(400, latent)
        self.to_logvar = nn.Linear(400, latent)
        self.decode = nn.Sequential(nn.Linear(latent, 400), nn.ReLU(), nn.Linear(400, 784))

    def forward(self, x):
        h = self.trunk(x)
        mu, logvar = self.to_mu(h), self.to_logvar(h)
        std = torch.exp(0.5 * logvar)
        z = mu + std * torch.randn_like(std)
        return self.decode(z), mu, logvar


digits = torch.utils.data.DataLoader(datasets.MNIST("data", transform=transforms.ToTensor()), 128, shuffle=True)
vae = VAE()
optimizer = torch.optim.Adam(vae.parameters(), lr=1e-3)
for epoch in range(20):
    total = 0.0
    for images, _ in digits:
        x = images.flatten(1)
        logits, mu, logvar = vae(x)
        kl = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
        loss = F.binary_cross_entropy_with_logits(logits, x, reduction="sum") + kl
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch} negative ELBO {total / len(digits.dataset):.2f}")
torch.save(vae.state_dict(), "vae.pt")
