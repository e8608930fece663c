import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import nn, optim

arrays = np.load("bearings.npz")
x_train, y_train = torch.tensor(arrays["x_train"]).float(), torch.tensor(arrays["y_train"])
x_val, y_val = torch.tensor(arrays["x_val"]).float(), arrays["y_val"]
batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x_train, y_train), 64, shuffle=True)

clf = nn.Sequential(nn.Linear(120, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 4))
adam = optim.Adam(clf.parameters(), lr=1e-2)
plateau = optim.lr_scheduler.ReduceLROnPlateau(adam, "max", factor=0.3, patience=3)
xent = nn.CrossEntropyLoss()

history = []
for epoch in range(60):
    clf.train()
    for xb, yb in batches:
        adam.zero_grad()
        xent(clf(xb), yb).backward()
        adam.step()
    clf.eval()
    with torch.no_grad():
        guess = clf(x_val).argmax(dim=1).numpy()
    macro = f1_score(y_val, guess, average="macro")
    plateau.step(macro)
    history.append((epoch, macro, adam.param_groups[0]["lr"]))

np.savetxt("history.csv", history, delimiter=",")
torch.save(clf.state_dict(), "faults.pt")
