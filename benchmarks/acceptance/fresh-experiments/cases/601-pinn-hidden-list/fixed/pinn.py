import math

import torch
import torch.nn as nn

HIDDEN, N_HIDDEN = 64, 4
torch.manual_seed(0)

layers = [nn.Linear(1, HIDDEN), nn.Tanh()]
for _ in range(N_HIDDEN):
    layers += [nn.Linear(HIDDEN, HIDDEN), nn.Tanh()]
layers.append(nn.Linear(HIDDEN, 1))
u = nn.Sequential(*layers)


def derivative(y, x):
    return torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)[0]


ends = torch.tensor([[0.0], [1.0]])
optimizer = torch.optim.Adam(u.parameters(), lr=1e-3)
for it in range(15001):
    x = torch.rand(256, 1, requires_grad=True)
    residual = derivative(derivative(u(x), x), x) + math.pi**2 * torch.sin(math.pi * x)
    loss = residual.square().mean() + 100 * u(ends).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if it % 1000 == 0:
        print(f"iter {it:5d}  loss {loss.item():.3e}")

torch.save(u.state_dict(), "poisson.pt")
