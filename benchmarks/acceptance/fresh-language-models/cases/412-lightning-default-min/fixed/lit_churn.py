import lightning as L
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics.classification import MulticlassAccuracy


class ActivityNet(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(561, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 6))
        self.acc = MulticlassAccuracy(6)

    def training_step(self, batch, _):
        x, y = batch
        return nn.functional.cross_entropy(self.layers(x), y)

    def validation_step(self, batch, _):
        x, y = batch
        logits = self.layers(x)
        self.acc(logits, y)
        self.log("val_acc", self.acc)
        self.log("val_loss", nn.functional.cross_entropy(logits, y))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


train = DataLoader(TensorDataset(*torch.load("har_train.pt")), batch_size=64, shuffle=True)
val = DataLoader(TensorDataset(*torch.load("har_val.pt")), batch_size=256)
keep = ModelCheckpoint(dirpath="ckpts", monitor="val_acc", mode="max", save_top_k=1)
trainer = L.Trainer(max_epochs=80, callbacks=[keep, EarlyStopping("val_loss", patience=8)])
trainer.fit(ActivityNet(), train, val)
print("best:", keep.best_model_path)
