import argparse
import statistics

import gymnasium as gym
from stable_baselines3 import PPO


def evaluate(policy, env, n_episodes):
    scores = []
    for episode in range(n_episodes):
        obs, _ = env.reset(seed=1000 + episode)
        done = False
        score = 0.0
        while not done:
            action, _ = policy.predict(obs, deterministic=True)
            obs, reward, terminated, truncated, _ = env.step(action)
            score += float(reward)
            done = terminated or truncated
        scores.append(score)
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("checkpoint")
    parser.add_argument("--env-id", default="BipedalWalker-v3")
    parser.add_argument("-n", "--episodes", type=int, default=50)
    args = parser.parse_args()

    environment = gym.make(args.env_id)
    results = evaluate(PPO.load(args.checkpoint), environment, args.episodes)
    environment.close()
    print(f"{statistics.mean(results):.1f} +/- {statistics.stdev(results):.1f}")
