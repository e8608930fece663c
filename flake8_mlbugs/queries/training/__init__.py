"""Links between optimizers, networks, losses and schedules."""

from flake8_mlbugs.domain.keras_models import (
    METRIC,
    NORMALISES,
    RANDOM,
    WEIGHTED,
    holds,
    keras_parts,
)
from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.training import practices
    from flake8_mlbugs.queries.training.effects import (
        BACKWARD,
        CLEARING,
        FILLING,
        HANDING_ON,
        HANDLING,
        LOSS_SCALING,
        RESTARTING,
        SCALING,
        SCHEDULING,
        SETTING_EPOCH,
        STEPPING,
        STEPPING_BY_PROXY,
        UNSCALING,
        USE_BY_HAND,
        hold_back_by_hand,
        may_step_in_a_hook,
        prepares_a_step,
        scale_update_for,
    )
    from flake8_mlbugs.queries.training.empty_steps import empty_steps, shares_its_gradients
    from flake8_mlbugs.queries.training.fine_tuning import never_compiled, refits
    from flake8_mlbugs.queries.training.keras_effects import BUILDING, RECORDING, RESETTING
    from flake8_mlbugs.queries.training.keras_losses import (
        labels_in,
        last_step,
        losses_in_use,
        scores_a_batch,
        standardiser_of,
        units_of,
        width_of,
    )
    from flake8_mlbugs.queries.training.networks import (
        CREATIONS,
        GRAPH_CUTS,
        covers,
        differentiable_inputs,
        forwards_behind,
        gradients_off,
        has_weights,
        has_weights_to_learn,
        held_by,
        is_fully_known,
        is_managed,
        is_weightless,
        keeps_only_trainable,
        keeps_running_state,
        may_update,
        overlap,
        parameter_owners,
        parts_of,
        trained_forwards,
    )
    from flake8_mlbugs.queries.training.order import (
        callers_never_clear,
        computes_a_loss,
        does_its_own_clearing,
        names_an_update,
        only_measures,
        step_after,
    )
    from flake8_mlbugs.queries.training.pipelines import (
        positional_splits,
        random_draw_in,
        reshuffles,
        upstream,
    )
    from flake8_mlbugs.queries.training.practices import lacks, never_saved, never_thawed
    from flake8_mlbugs.queries.training.runs import (
        first_run,
        is_supervised,
        looped_steps,
        training_loaders,
        trainings,
    )
    from flake8_mlbugs.queries.training.samplers import is_rebuilt_alike, shuffling_samplers
    from flake8_mlbugs.queries.training.schedules import (
        Unit,
        has_stepped_twin,
        horizon_unit,
        is_sized_wrongly,
        scheduler_steps,
    )
    from flake8_mlbugs.queries.training.seeds import never_seeded, without_random_state
    from flake8_mlbugs.queries.training.tapes import TapePath
    from flake8_mlbugs.queries.training.timing import never_waits, only_times_its_steps, timed_stretches
    from flake8_mlbugs.queries.training.updates import HeldGradients, container_of, follows_a_step

__all__ = ["checkpoints", "episodes", "processes"]  # loaded with the rules that use it
