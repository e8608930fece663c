import torch
import torch.nn.functional as F


class Solver:
    def __init__(self, model, train_loader, dev_loader):
        self.model = model
        self.train_loader, self.dev_loader = train_loader, dev_loader
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
        self.lr_schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(self.optimizer, T_0=10)

    @torch.no_grad()
    def validate(self):
        self.model.eval()
        hits = 0
        for feats, word in self.dev_loader:
            hits += (self.model(feats).argmax(-1) == word).sum().item()
        return {"accuracy": hits / len(self.dev_loader.dataset)}

    def fit(self, epochs):
        for epoch in range(epochs):
            self.model.train()
            for feats, word in self.train_loader:
                loss = F.cross_entropy(self.model(feats), word)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
            metrics = self.validate()
            self.lr_schedule.step(epoch + 1)
            print(epoch, metrics)
