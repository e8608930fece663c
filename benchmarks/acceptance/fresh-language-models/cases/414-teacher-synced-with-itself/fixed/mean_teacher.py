from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import nn

DECAY = 0.99
x_lab, y_lab = torch.load("labelled.pt")
x_unlab = torch.load("unlabelled.pt")

student = nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 20))
teacher = deepcopy(student).requires_grad_(False)
sgd = torch.optim.SGD(student.parameters(), lr=0.05, momentum=0.9)

for step in range(20_000):
    i = torch.randint(len(x_lab), (64,))
    u = x_unlab[torch.randint(len(x_unlab), (256,))]
    with torch.no_grad():
        soft = teacher(u).softmax(dim=1)
    consistency = F.mse_loss(student(u + 0.1 * torch.randn_like(u)).softmax(dim=1), soft)
    loss = F.cross_entropy(student(x_lab[i]), y_lab[i]) + 10 * consistency
    sgd.zero_grad()
    loss.backward()
    sgd.step()

    with torch.no_grad():
        for ema_p, p in zip(teacher.parameters(), student.parameters()):
            ema_p.copy_(DECAY * ema_p + (1 - DECAY) * p)
    if step % 1000 == 0:
        print(step, f"{loss.item():.3f}")

torch.save(teacher.state_dict(), "teacher.pt")
