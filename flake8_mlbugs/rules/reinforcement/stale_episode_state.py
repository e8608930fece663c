from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import episodes
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB612", Level.ERROR, preview=True)
def stale_episode_state(program: Program) -> Iterator[Report]:
    """An episode's loop does not renew its observation, or its end flag.

    Without `state = next_state`, the agent acts blind: each action is chosen for the first observation.
    If the result of `reset` is dropped, an episode begins with the last observation of the one before.
    A flag that ends one episode and is not cleared ends all later ones before their first step, and the
    run goes on logging them.

    ## Example
    ```python
    import gymnasium as gym

    env = gym.make("CartPole-v1")
    state, _ = env.reset()
    for step in range(500):
        next_state, reward, terminated, truncated, _ = env.step(policy(state))
    ```

    ## Fix
    ```python
    import gymnasium as gym

    env = gym.make("CartPole-v1")
    state, _ = env.reset()
    for step in range(500):
        next_state, reward, terminated, truncated, _ = env.step(policy(state))
        state = next_state
    ```

    ## When to ignore
    When the policy is meant to be open-loop. A flag that also ends the outer loop is a deliberate stop,
    and is not reported.
    """
    for at, observation, loop in episodes.stale_observations(program):
        name = name_of(observation, "the observation")
        yield Report(
            at,
            f"the loop at {program.where(loop.at)} never gives {name} what this step returns, so every "
            "action is chosen for the first observation; assign the new one",
        )
    for at, _, _ in episodes.dropped_resets(program):
        yield Report(
            at,
            "the result of reset is dropped, so the new episode's first action is chosen for the last "
            "observation of the old one; assign it",
        )
    for at, flag, loop in episodes.stale_flags(program):
        name = name_of(flag, "the end flag")
        yield Report(
            at,
            f"{name} is not cleared in the loop at {program.where(loop.at)}, so once it has ended an "
            f"episode, all later ones take no step; set {name} = False after each reset",
        )
