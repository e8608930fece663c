"""Train and eval mode, and telling evaluation from training."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.modes.augmentation import augmentation_of
    from flake8_mlbugs.queries.modes.clashes import is_sure_to_clash
    from flake8_mlbugs.queries.modes.class_order import (
        FixedOrder,
        keeps_its_order,
        sorted_by_class,
        unshuffled_fits,
        unshuffled_slices,
    )
    from flake8_mlbugs.queries.modes.construction import (
        INITIALISING,
        SETTING_WEIGHTS,
        built_within,
        calls_a_base,
        follows_a_settled_mode,
        freshly_built,
        last_initialiser,
        running_method,
        runs_on_each_batch,
        switches_before,
    )
    from flake8_mlbugs.queries.modes.evaluation import (
        GRADIENT_OPS,
        Usage,
        comes_from_held_out,
        held_out_by_name,
        in_evaluating_function,
        inputs_to,
        is_held_out,
        loaders_behind,
        module_methods,
        reads_held_out_data,
        receiver_of,
    )
    from flake8_mlbugs.queries.modes.graphs import DIFFERENTIATING, records_a_graph
    from flake8_mlbugs.queries.modes.loaders import (
        is_drawn_on_demand,
        is_only_sampled,
        loops_around_pass,
        may_leave_a_rest,
        serves_evaluation,
        side_of_loader,
    )
    from flake8_mlbugs.queries.modes.mode import Mode, Since, mode_of
    from flake8_mlbugs.queries.modes.networks import (
        Layer,
        Use,
        is_the_frameworks,
        mode_dependent_layer,
        use_of,
    )
    from flake8_mlbugs.queries.modes.purposes import (
        Purpose,
        batch_loop_of,
        draws_samples,
        feeds_a_discriminator,
        picks_the_network,
        purpose_of,
    )
    from flake8_mlbugs.queries.modes.registration import is_a_network, outermost_built, unregistered_members
    from flake8_mlbugs.queries.modes.snapshots import (
        aliases_of_trained_models,
        is_never_handed_on,
        is_overwritten_between,
        is_refilled,
        names_holding,
        picking_loop,
        shares_tensors,
    )
    from flake8_mlbugs.queries.modes.switches import Modes, is_loading, leaving
    from flake8_mlbugs.queries.modes.training_flag import (
        calls_on_tape,
        is_scored_evaluation,
        layer_that_follows,
        trained_calls,
    )
    from flake8_mlbugs.queries.modes.unseen_passes import training_passes, unseen_passes_in_train_mode
