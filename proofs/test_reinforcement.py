"""MLB610 to MLB613 on Gymnasium."""

import re

import gymnasium
import pytest
from harness import edit, prove

from flake8_mlbugs.queries.training.episodes.bootstraps import NEVER_TERMINATE, NO_TIME_LIMIT

TARGETS = """
    import gymnasium as gym
    import torch
    from torch import nn

    env, critic = gym.make("CartPole-v1", max_episode_steps=LIMIT), nn.Linear(4, 1)
    nn.init.zeros_(critic.weight)
    nn.init.constant_(critic.bias, 10.0)
    env.reset(seed=0)
    done = False
    while not done:
        following, reward, terminated, truncated, _ = env.step(0)
        done = terminated or truncated
        with torch.no_grad():
            target = reward + 0.9 * critic(torch.tensor(following)) * (1 - terminated)
"""
EPISODES = """
    import gymnasium as gym

    def policy(state):
        return int(state[2] + state[3] > 0)

    env, lengths = gym.make("CartPole-v1", max_episode_steps=50), []
    for episode in range(2):
        state, _ = env.reset(seed=0)
        done, length = False, 0
        while not done:
            following, reward, terminated, truncated, _ = env.step(policy(state))
            state = following
            done, length = terminated or truncated, length + 1
        lengths.append(length)
"""


@pytest.mark.parametrize(
    ("limit", "mask", "wrong", "right"),
    [(3, " * (1 - done)", 1, 10), (500, "", 10, 1), (500, " * (1 - truncated)", 10, 1)],
)
def test_the_last_target_of_an_episode(limit, mask, wrong, right):
    fixed = edit(TARGETS, "LIMIT", str(limit))
    buggy, fixed = prove("MLB610", edit(fixed, " * (1 - terminated)", mask), fixed)
    assert (buggy["target"].item(), fixed["target"].item()) == pytest.approx((wrong, right))


def test_what_is_assumed_of_the_environments():
    unlimited = [spec for name, spec in gymnasium.registry.items() if re.search(NO_TIME_LIMIT, name)]
    assert unlimited and not any(each.max_episode_steps for each in unlimited)
    assert re.search(NEVER_TERMINATE, "Pendulum-v1") and not re.search(NEVER_TERMINATE, "InvertedPendulum-v5")
    pendulum = gymnasium.make("Pendulum-v1")
    pendulum.reset(seed=0)
    assert not any(pendulum.step([2.0])[2] for _ in range(200))
    for name in ("Pendulum-v1", "MountainCarContinuous-v0"):
        assert gymnasium.make(name).action_space.shape == (1,)


def test_one_number_moves_every_joint_alike():
    fixed = """
        import numpy as np
        import torch
        from torch import nn

        np.random.seed(0)
        planned = nn.Linear(3, 4)(torch.ones(3)).detach().numpy()
        action = planned + np.random.normal(0, 0.1, size=4)
        spread = (action - planned).std()
    """
    buggy, fixed = prove("MLB611", edit(fixed, ", size=4", ""), fixed)
    assert buggy["spread"] < 1e-6 and fixed["spread"] > 0.01


def test_a_blind_agent_falls():
    buggy, fixed = prove("MLB612", edit(EPISODES, "state = following", "pass"), EPISODES)
    assert fixed["lengths"] == [50, 50] and max(buggy["lengths"]) < 15


def test_a_flag_that_stays_set_empties_later_episodes():
    buggy = edit(
        edit(EPISODES, "done, length = False, 0", "length = 0"), "for episode", "done = False\nfor episode"
    )
    assert prove("MLB612", buggy, EPISODES)[0]["lengths"] == [50, 0]


def test_a_normal_coin_explores_half_of_the_time():
    fixed = """
        import numpy as np

        np.random.seed(0)
        share = np.mean([np.random.rand() < 0.05 for _ in range(2000)])
    """
    buggy, fixed = prove("MLB613", edit(fixed, "rand()", "randn()"), fixed)
    assert (buggy["share"], fixed["share"]) == pytest.approx((0.52, 0.05), abs=0.03)
