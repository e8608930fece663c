"""Several processes and several batches to one update: what is sharded, wrapped, prepared and held."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.training.averages import averagings
    from flake8_mlbugs.queries.training.processes.accumulation import (
        Accumulation,
        accumulations,
        outruns_the_updates,
        ships_turned_off,
    )
    from flake8_mlbugs.queries.training.processes.holders import unheld_weights
    from flake8_mlbugs.queries.training.processes.horizons import per_process_length
    from flake8_mlbugs.queries.training.processes.metrics import is_metric, takes_the_epoch
    from flake8_mlbugs.queries.training.processes.ranks import (
        SEEDING_APART,
        distributions,
        is_alike_on_all_ranks,
        seeds_torch,
    )
    from flake8_mlbugs.queries.training.processes.replicas import bypasses
    from flake8_mlbugs.queries.training.processes.shards import (
        flat_shards,
        meets_shards,
        possible,
        sharding_sampler,
    )
    from flake8_mlbugs.queries.training.processes.workers import (
        copied_draw,
        has_several_workers,
        never_told_apart,
        replays_its_source,
    )
