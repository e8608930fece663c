import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class RiskGRU(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(34, 96, batch_first=True)
        self.out = nn.Linear(96, 1)

    def forward(self, vitals):
        _, last = self.gru(vitals)
        return self.out(last[-1]).squeeze(-1)


def test_auc(model, loader):
    model.eval()
    aucs = []
    with torch.no_grad():
        for vitals, outcome in loader:
            risk = torch.sigmoid(model(vitals))
            aucs.append(roc_auc_score(outcome.numpy(), risk.numpy()))  # expect: MLB702
    return float(np.mean(aucs))


if __name__ == "__main__":
    model = RiskGRU()
    model.load_state_dict(torch.load("risk_gru.pt"))
    stays = DataLoader(TensorDataset(*torch.load("icu_test.pt")), batch_size=64)
    print(f"test AUROC {test_auc(model, stays):.3f}")
