import lightning as L
import numpy as np
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader, Subset
from torchvision import transforms as T
from torchvision.datasets import EuroSAT


class EuroSatData(L.LightningDataModule):
    def __init__(self, root="data", batch_size=128):
        super().__init__()
        self.root = root
        self.batch_size = batch_size
        self.plain = T.ToTensor()
        self.augmented = T.Compose([T.RandomVerticalFlip(), T.RandomRotation(20), T.ToTensor()])

    def setup(self, stage=None):
        scenes = EuroSAT(self.root, transform=self.plain)
        fit_idx, val_idx = train_test_split(np.arange(len(scenes)), stratify=scenes.targets, random_state=5)
        self.val_set = Subset(scenes, val_idx)
        self.train_set = Subset(scenes, fit_idx)
        self.train_set.dataset.transform = self.augmented  # expect: MLB506

    def train_dataloader(self):
        return DataLoader(self.train_set, self.batch_size, shuffle=True, num_workers=4)

    def val_dataloader(self):
        return DataLoader(self.val_set, self.batch_size, num_workers=4)


if __name__ == "__main__":
    dm = EuroSatData()
    dm.setup()
    print(len(dm.train_set), "train /", len(dm.val_set), "val")
