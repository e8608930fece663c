import numpy as np
import torch
import torch.nn as nn
from torch.utils.data import DataLoader, Dataset


class NoisyClips(Dataset):
    def __init__(self, path, sigma=0.1):
        self.clips = np.load(path)
        self.sigma = sigma
        self.rng = np.random.default_rng(2024)

    def __len__(self):
        return len(self.clips)

    def __getitem__(self, idx):
        clean = self.clips[idx].astype(np.float32)
        noise = self.rng.normal(0, self.sigma, clean.shape).astype(np.float32)  # expect: MLB405
        return (clean + noise)[None], clean[None]


if __name__ == "__main__":
    torch.manual_seed(2024)
    loader = DataLoader(NoisyClips("speech.npy"), batch_size=32, shuffle=True, num_workers=4)
    denoiser = nn.Sequential(nn.Conv1d(1, 48, 15, padding=7), nn.PReLU(), nn.Conv1d(48, 1, 15, padding=7))
    optimizer = torch.optim.Adam(denoiser.parameters())
    for epoch in range(100):
        for noisy, clean in loader:
            optimizer.zero_grad()
            l1 = nn.functional.l1_loss(denoiser(noisy), clean)
            l1.backward()
            optimizer.step()
        print(f"epoch {epoch} last L1 {l1.item():.4f}")
    torch.save(denoiser.state_dict(), "denoiser.pt")
