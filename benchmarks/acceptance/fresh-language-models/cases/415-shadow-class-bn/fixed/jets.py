from copy import deepcopy

import torch
import torch.nn as nn


class JetTagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(16, 64), nn.BatchNorm1d(64), nn.ReLU())
        self.head = nn.Linear(64, 5)

    def forward(self, x):
        return self.head(self.body(x))


class Averager:
    def __init__(self, model, beta=0.995):
        self.module = deepcopy(model).eval()
        self.beta = beta

    def update(self, model):
        averaged = self.module.state_dict()
        with torch.no_grad():
            for name, value in model.state_dict().items():
                if value.is_floating_point():
                    averaged[name].lerp_(value, 1 - self.beta)


def main():
    jets = torch.utils.data.TensorDataset(*torch.load("jets_train.pt"))
    tagger = JetTagger()
    ema = Averager(tagger)
    opt = torch.optim.NAdam(tagger.parameters())
    for _ in range(25):
        for feats, flavour in torch.utils.data.DataLoader(jets, 1024, shuffle=True):
            loss = nn.functional.cross_entropy(tagger(feats), flavour)
            opt.zero_grad()
            loss.backward()
            opt.step()
            ema.update(tagger)
    with torch.no_grad():
        torch.save(ema.module(torch.load("jets_new.pt")).softmax(1), "scores.pt")


if __name__ == "__main__":
    main()
