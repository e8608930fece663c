"""An environment's step results, followed through replay buffers to the bootstrap and the next action."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.training.episodes.bootstraps import Cut, miscut_bootstraps
    from flake8_mlbugs.queries.training.episodes.noise import normal_coins, shared_noises
    from flake8_mlbugs.queries.training.episodes.staleness import (
        dropped_resets,
        stale_flags,
        stale_observations,
    )
