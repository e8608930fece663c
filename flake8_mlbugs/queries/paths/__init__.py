"""Where something runs: its loops and conditions, and what comes before and after it."""

from flake8_mlbugs.core.flow.events import Event, Reach, after, before
from flake8_mlbugs.core.flow.guards import PURE_OPS, Guard, compatible, guards_for, truth_of
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.values.sites import TRIED, Entry, Invocation, Loop, Region, Site
from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.paths.absence import (
        Effect,
        Never,
        anywhere,
        can_reach,
        earlier_in,
        inside,
        since,
        until,
    )
    from flake8_mlbugs.queries.paths.conditions import (
        each_has_its_own_setting,
        hang_on_different_settings,
        is_fallback,
        is_fixed_in,
        is_periodic,
        may_hold_only_once,
        run_together,
    )
    from flake8_mlbugs.queries.paths.loop_kinds import (
        bound_of,
        is_batch_loop,
        is_counted,
        is_epoch_loop,
        is_listed,
        is_loader,
        is_over_layers,
        is_run_once,
        is_sweep,
        iterated,
        repeats,
        repeats_a_pass,
    )
    from flake8_mlbugs.queries.paths.shape_guards import (
        is_one_of_two_ways,
        is_under_a_shape_test,
        may_be_avoided,
    )
