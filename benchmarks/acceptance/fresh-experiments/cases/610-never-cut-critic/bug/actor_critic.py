import gymnasium
import torch
from torch import nn
from torch.distributions import Categorical

GAMMA = 0.99


def run_episode(env, actor, critic, optimizer):
    state, _ = env.reset()
    score, over = 0.0, False
    while not over:
        s = torch.as_tensor(state)
        policy = Categorical(logits=actor(s))
        action = policy.sample()
        next_state, reward, terminated, truncated, _ = env.step(action.item())
        with torch.no_grad():
            td_target = reward + GAMMA * critic(torch.as_tensor(next_state))  # expect: MLB610
        advantage = td_target - critic(s)
        loss = (advantage.pow(2) - policy.log_prob(action) * advantage.detach()).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        state, over = next_state, terminated or truncated
        score += reward
    return score


if __name__ == "__main__":
    lander = gymnasium.make("LunarLander-v3")
    actor = nn.Sequential(nn.Linear(8, 128), nn.Tanh(), nn.Linear(128, 4))
    critic = nn.Sequential(nn.Linear(8, 128), nn.Tanh(), nn.Linear(128, 1))
    adam = torch.optim.Adam(list(actor.parameters()) + list(critic.parameters()), lr=3e-4)
    for episode in range(3000):
        print(episode, run_episode(lander, actor, critic, adam))
    torch.save(actor.state_dict(), "lander.pt")
