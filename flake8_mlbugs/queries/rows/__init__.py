"""Which rows of which data a value holds, and what has learnt from them."""

from flake8_mlbugs.domain import estimators
from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.rows.crossings import (
        Leak,
        destinations,
        is_in_a_check,
        is_only_plotted,
        leaks,
        learns,
        only_held_out,
    )
    from flake8_mlbugs.queries.rows.folds import RESETTING, continued_in_folds
    from flake8_mlbugs.queries.rows.indexing import spelling
    from flake8_mlbugs.queries.rows.marks import Mark, Touch
    from flake8_mlbugs.queries.rows.operations import UNCHANGED
    from flake8_mlbugs.queries.rows.overlap import drawn_from, shared_rows
    from flake8_mlbugs.queries.rows.predictions import (
        is_given_with_the_input,
        prediction_behind,
        without_reshaping,
    )
    from flake8_mlbugs.queries.rows.records import is_one_record
    from flake8_mlbugs.queries.rows.row_sets import HELD_OUT, Cut, Rows, Side, side_named, sides_in
    from flake8_mlbugs.queries.rows.sampling import shuffle_key
    from flake8_mlbugs.queries.rows.subsets import overlapping_subsets
    from flake8_mlbugs.queries.rows.trace import Trace
    from flake8_mlbugs.queries.rows.tracer import Tracer
    from flake8_mlbugs.queries.rows.twin_loaders import twin_loaders
    from flake8_mlbugs.queries.rows.uses import (
        Use,
        evaluations,
        handles_rows,
        have_the_same_rows,
        is_prepared_in_sight,
        is_scored,
        model_uses,
        origin_of_rows,
        pairs,
        runs_by_place,
        scores_of,
    )

__all__ = ["order"]  # loaded with the rules that use it
