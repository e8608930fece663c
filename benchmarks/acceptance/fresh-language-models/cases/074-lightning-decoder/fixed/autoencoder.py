import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class SpectrumAE(L.LightningModule):
    def __init__(self, bins=256, latent=16, lr=1e-3):
        super().__init__()
        self.save_hyperparameters()
        self.encoder = nn.Sequential(nn.Linear(bins, 96), nn.GELU(), nn.Linear(96, latent))
        self.decoder = nn.Sequential(nn.Linear(latent, 96), nn.GELU(), nn.Linear(96, bins))

    def forward(self, x):
        return self.encoder(x)

    def training_step(self, batch, batch_idx):
        (x,) = batch
        code = self.encoder(x)
        loss = nn.functional.mse_loss(self.decoder(code), x)
        self.log("train/mse", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.hparams.lr)


if __name__ == "__main__":
    L.seed_everything(3)
    spectra = TensorDataset(torch.load("spectra.pt"))
    trainer = L.Trainer(max_epochs=40, default_root_dir="runs/ae")
    trainer.fit(SpectrumAE(), DataLoader(spectra, batch_size=128, shuffle=True))
    trainer.save_checkpoint("ae.ckpt")
