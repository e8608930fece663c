import copy
import random

import gymnasium as gym
import numpy as np
import torch
from torch import nn

env = gym.make("CartPole-v1")
q = nn.Sequential(nn.Linear(4, 120), nn.ReLU(), nn.Linear(120, 2))
q_target = copy.deepcopy(q)
opt = torch.optim.Adam(q.parameters(), lr=2.5e-4)
replay = []

obs, _ = env.reset(seed=0)
for t in range(200_000):
    if random.random() < max(0.05, 1 - t / 50_000):
        action = env.action_space.sample()
    else:
        with torch.no_grad():
            action = q(torch.tensor(obs)).argmax().item()
    next_obs, reward, terminated, truncated, _ = env.step(action)
    done = terminated or truncated
    replay.append((obs, action, reward, next_obs, terminated))
    obs = env.reset()[0] if done else next_obs

    if t > 1000 and t % 4 == 0:
        s, a, r, s2, d = (torch.tensor(np.array(col), dtype=torch.float32) for col in zip(*random.sample(replay, 128)))
        with torch.no_grad():
            y = r + 0.99 * (1 - d) * q_target(s2).max(dim=1).values
        loss = nn.functional.mse_loss(q(s).gather(1, a.long().unsqueeze(1)).squeeze(1), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
    if t % 500 == 0:
        q_target.load_state_dict(q.state_dict())
torch.save(q.state_dict(), "cartpole.pt")
