"""Code that a library runs once on stand-ins and then replays."""

from flake8_mlbugs.domain.callables import callable_name, is_cached, is_fresh, is_of_a_new_object
from flake8_mlbugs.domain.tracers import Traced, may_be_container, traced
from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.tracing.arrays import ABSTRACT, enables_x64, expects_tracers, is_jax_array
    from flake8_mlbugs.queries.tracing.closures import Compiled
    from flake8_mlbugs.queries.tracing.graphs import (
        FEW_TRACES,
        is_conditional_in,
        is_graph_tensor,
        is_set_up,
        loop_that_changes,
        runs_eagerly,
    )
    from flake8_mlbugs.queries.tracing.keys import KeyUse, subkey_users, uses_by_key
    from flake8_mlbugs.queries.tracing.parameters import initial_parameters_in_steps
    from flake8_mlbugs.queries.tracing.rebindings import rebindings
    from flake8_mlbugs.queries.tracing.runs import (
        differentiated_by,
        is_benchmark,
        is_in_a_test,
        is_picked,
        runs_once,
        starts_a_run,
        trains,
    )
    from flake8_mlbugs.queries.tracing.side_effects import Effect, host_calls, outer_effects
    from flake8_mlbugs.queries.tracing.states import KEEPING, REPLACING, goes_on_with, meets_again, meets_too
