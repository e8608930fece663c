from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import episodes
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB610", Level.WARNING)
def bootstrap_cut_wrongly(program: Program) -> Iterator[Report]:
    """The value of the next state is dropped at a time limit, or is kept when the task has ended.

    A target `reward + discount * value(next)` must lose its second term when the episode *terminates*.
    When it is only *truncated*, the state still has a future. With `terminated or truncated` as the mask,
    the agent learns that states are worthless at random, since it cannot see the clock; in Pendulum or
    HalfCheetah every end is of this kind. With no mask, or with `truncated` alone, failing costs nothing.

    ## Example
    ```python
    import gymnasium as gym
    from torch import nn

    env, critic = gym.make("CartPole-v1"), nn.Linear(4, 1)
    next_state, reward, terminated, truncated, _ = env.step(action)
    done = terminated or truncated
    target = reward + 0.99 * critic(next_state) * (1 - done)
    ```

    ## Fix
    ```python
    import gymnasium as gym
    from torch import nn

    env, critic = gym.make("CartPole-v1"), nn.Linear(4, 1)
    next_state, reward, terminated, truncated, _ = env.step(action)
    done = terminated or truncated
    target = reward + 0.99 * critic(next_state) * (1 - terminated)
    ```

    ## When to ignore
    When the time limit is part of the task, and the observation holds the time that is left. Either end
    rightly stops a loop, a Monte Carlo return and the trace of GAE; those are not reported. Nor is the
    one `done` of the older Gym API, a program that treats truncation apart, or Atari.
    """
    for how, at, bootstrap, flag in episodes.miscut_bootstraps(program):
        if flag is None:
            yield Report(
                at,
                "this target adds the next state's value even after the episode has terminated, so failing "
                "costs nothing; multiply that value by 1 - terminated",
            )
            continue
        target = "this target" if at.node is bootstrap.node else f"the target ({program.where(bootstrap)})"
        trail = [(flag, "the flag"), (bootstrap, "the bootstrap that it cuts")]
        if how is episodes.Cut.AT_EITHER_END:
            message = (
                f"a time limit counts as the end of the task, so {target} drops the value of states that "
                "have a future; mask it with terminated alone"
            )
        else:
            message = (
                f"{target} is cut by truncated, the fourth result of step, and not when the episode "
                "terminates; mask it with the third, terminated"
            )
        yield Report(at, message, trail, cause=flag)
