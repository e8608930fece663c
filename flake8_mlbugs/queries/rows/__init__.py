"""Which rows of which data a value holds, and what has learnt from them."""

from flake8_mlbugs.domain import estimators
from flake8_mlbugs.queries.rows.indexing import MASKS, spelling
from flake8_mlbugs.queries.rows.operations import UNCHANGED
from flake8_mlbugs.queries.rows.row_sets import HELD_OUT, Cut, Rows, Side, side_named, sides_in
from flake8_mlbugs.queries.rows.sampling import shuffle_key
from flake8_mlbugs.queries.rows.trace import Mark, Touch, Trace
from flake8_mlbugs.queries.rows.tracer import Tracer
from flake8_mlbugs.queries.rows.uses import (
    Use,
    evaluations,
    handles_rows,
    have_the_same_rows,
    model_uses,
    pairs,
    scores_of,
)
