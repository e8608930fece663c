import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics.classification import MulticlassF1Score


class EmotionHead(pl.LightningModule):
    def __init__(self, n_classes=28):
        super().__init__()
        self.n_classes = n_classes
        self.mlp = nn.Sequential(nn.Linear(768, 256), nn.ReLU(), nn.Linear(256, n_classes))
        self.f1 = MulticlassF1Score(n_classes, average="macro")

    def training_step(self, batch, batch_idx):
        emb, emotion = batch
        return nn.functional.cross_entropy(self.mlp(emb), emotion)

    def validation_step(self, batch, batch_idx):
        emb, emotion = batch
        preds = self.mlp(emb).argmax(dim=1)
        self.f1.update(preds, emotion)
        self.log("val_macro_f1", self.f1, on_step=False, on_epoch=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


train = DataLoader(TensorDataset(*torch.load("emb_train.pt")), batch_size=32, shuffle=True)
dev = DataLoader(TensorDataset(*torch.load("emb_dev.pt")), batch_size=32)
best = pl.callbacks.ModelCheckpoint(monitor="val_macro_f1", mode="max")
pl.Trainer(max_epochs=20, callbacks=[best]).fit(EmotionHead(), train, dev)
print(best.best_model_score)
