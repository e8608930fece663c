import gymnasium as gym
import numpy as np

alpha, gamma = 0.1, 0.95
epsilon = 1.0
episodes = 20000

env = gym.make("FrozenLake-v1", map_name="8x8")
rng = np.random.default_rng(0)
Q = np.zeros((env.observation_space.n, env.action_space.n))
returns = []

for episode in range(episodes):
    state, info = env.reset()
    total = 0
    for _ in range(200):
        if rng.random() < epsilon:
            action = env.action_space.sample()
        else:
            action = int(np.argmax(Q[state]))
        new_state, reward, terminated, truncated, info = env.step(action)
        future = 0.0 if terminated else Q[new_state].max()
        Q[state, action] += alpha * (reward + gamma * future - Q[state, action])
        total += reward
        state = new_state
        if terminated or truncated:
            break
    epsilon = max(0.02, epsilon * 0.9995)
    returns.append(total)
    if episode % 1000 == 999:
        print(episode + 1, np.mean(returns[-1000:]))

np.save("q_table.npy", Q)
