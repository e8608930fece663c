"""What a checkpoint holds, what decides when it is taken, and what is restored from it."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.training.checkpoints.averages import stale_statistics
    from flake8_mlbugs.queries.training.checkpoints.contests import Contest, contests, has_a_mirror
    from flake8_mlbugs.queries.training.checkpoints.copies import (
        Alias,
        aliased_teachers,
        aliases_of,
        syncs_with_itself,
        where_paired,
    )
    from flake8_mlbugs.queries.training.checkpoints.evidence import checkpoints_written, resumes_offered
    from flake8_mlbugs.queries.training.checkpoints.loads import prefixed_loads
    from flake8_mlbugs.queries.training.checkpoints.records import (
        cannot_be_beaten,
        forgetting_epochs,
        is_called_best,
        is_updated_too_early,
        never_past_the_first,
        overwriting,
        standing_still,
        steers_training,
    )
    from flake8_mlbugs.queries.training.checkpoints.resumes import (
        LOAD_STATE,
        forgotten_schedulers,
        is_a_plateau,
        resumes,
        where_saved,
    )
    from flake8_mlbugs.queries.training.checkpoints.saves import keepings
    from flake8_mlbugs.queries.training.checkpoints.selection import Selection, Selections
    from flake8_mlbugs.queries.training.checkpoints.watchers import Watch, watches

__all__ = [
    "LOAD_STATE",
    "Alias",
    "Contest",
    "Selection",
    "Selections",
    "Watch",
    "aliased_teachers",
    "aliases_of",
    "cannot_be_beaten",
    "checkpoints_written",
    "contests",
    "forgetting_epochs",
    "forgotten_schedulers",
    "has_a_mirror",
    "is_a_plateau",
    "is_called_best",
    "is_updated_too_early",
    "keepings",
    "never_past_the_first",
    "overwriting",
    "prefixed_loads",
    "resumes",
    "resumes_offered",
    "stale_statistics",
    "standing_still",
    "steers_training",
    "syncs_with_itself",
    "watches",
    "where_paired",
    "where_saved",
]
