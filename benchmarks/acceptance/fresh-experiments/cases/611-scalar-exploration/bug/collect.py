import pickle

import gymnasium as gym
import numpy as np
import torch
from torch import nn


class Explorer:
    def __init__(self, obs_dim, action_dim, sigma=0.1):
        self.action_dim = action_dim
        self.sigma = sigma
        self.actor = nn.Sequential(nn.Linear(obs_dim, 256), nn.ReLU(), nn.Linear(256, action_dim), nn.Tanh())

    def select_action(self, obs):
        with torch.no_grad():
            action = self.actor(torch.as_tensor(obs, dtype=torch.float32)).numpy()
        action = action + np.random.normal(0, self.sigma)  # expect: MLB611
        return np.clip(action, -1.0, 1.0)


env = gym.make("HalfCheetah-v5")
agent = Explorer(obs_dim=17, action_dim=6)
agent.actor.load_state_dict(torch.load("td3_actor.pt"))
agent.actor.eval()

transitions = []
obs, _ = env.reset(seed=3)
while len(transitions) < 1_000_000:
    action = agent.select_action(obs)
    new_obs, reward, terminated, truncated, _ = env.step(action)
    transitions.append((obs, action, reward, new_obs, terminated))
    obs = new_obs
    if terminated or truncated:
        obs, _ = env.reset()
with open("cheetah_medium.pkl", "wb") as f:
    pickle.dump(transitions, f)
