import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from solver import Solver

train = TensorDataset(*torch.load("mfcc_train.pt"))
dev = TensorDataset(*torch.load("mfcc_dev.pt"))
kws = nn.Sequential(nn.Conv1d(40, 64, 5), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(64, 35))
Solver(kws, DataLoader(train, 128, shuffle=True), DataLoader(dev, 256)).fit(50)
torch.save(kws.state_dict(), "kws.pt")
