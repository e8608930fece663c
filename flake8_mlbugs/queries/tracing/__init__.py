"""Code that a library runs once on stand-ins and then replays."""

from flake8_mlbugs.domain.callables import callable_name, callee_of, is_cached
from flake8_mlbugs.domain.tracers import Traced, may_be_container, traced
from flake8_mlbugs.queries.tracing.graphs import (
    FEW_TRACES,
    is_conditional_in,
    is_graph_tensor,
    is_set_up,
    loop_that_changes,
    runs_eagerly,
)
from flake8_mlbugs.queries.tracing.side_effects import Effect, host_calls, outer_effects
