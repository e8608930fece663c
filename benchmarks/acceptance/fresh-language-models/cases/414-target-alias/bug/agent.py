import random
from collections import deque

import numpy as np
import torch
from torch import nn


class DQNAgent:
    def __init__(self, n_obs, n_actions, gamma=0.99):
        self.gamma, self.n_actions = gamma, n_actions
        self.q_net = nn.Sequential(nn.Linear(n_obs, 128), nn.ReLU(), nn.Linear(128, n_actions))
        self.target_net = self.q_net  # expect: MLB414
        self.optimizer = torch.optim.Adam(self.q_net.parameters(), lr=5e-4)
        self.memory = deque(maxlen=50_000)
        self.updates = 0

    def act(self, obs, epsilon):
        if random.random() < epsilon:
            return random.randrange(self.n_actions)
        with torch.no_grad():
            return int(self.q_net(torch.as_tensor(obs)).argmax())

    def learn(self, batch_size=64):
        columns = zip(*random.sample(self.memory, batch_size))
        s, a, r, s2, terminated = (torch.as_tensor(np.array(c)) for c in columns)
        with torch.no_grad():
            goal = r.float() + self.gamma * self.target_net(s2).max(1).values * (1 - terminated.float())
        q = self.q_net(s).gather(1, a.unsqueeze(1)).squeeze(1)
        loss = nn.functional.smooth_l1_loss(q, goal)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.updates += 1
        if self.updates % 500 == 0:
            self.target_net.load_state_dict(self.q_net.state_dict())
        return loss.item()
