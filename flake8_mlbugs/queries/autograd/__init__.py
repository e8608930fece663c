"""Where gradients flow, what cuts or freezes them, and what losses are given."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.autograd.cuts import (
        Cause,
        Cut,
        asks_for_gradient,
        cut_of,
        is_only_for_evaluation,
        is_skipped_in_evaluation,
    )
    from flake8_mlbugs.queries.autograd.descent import renews_gradient, steps_by_hand
    from flake8_mlbugs.queries.autograd.devices import (
        cpu_source,
        has_default_device,
        is_off_cpu,
        is_placed_by_library,
        leaves_cpu,
        network_behind,
    )
    from flake8_mlbugs.queries.autograd.formulas import (
        is_bernoulli_likelihood,
        is_linear_map,
        is_overlap_score,
        picked_by_label,
    )
    from flake8_mlbugs.queries.autograd.freezing import (
        attached_to,
        is_new_layer,
        may_be_frozen,
        stays_frozen,
        switched_owners,
        switches,
    )
    from flake8_mlbugs.queries.autograd.gradients import (
        DIFFERENTIATING,
        WEIGHTED_OPS,
        Gradients,
        Link,
        comes_from_network,
        gets_gradient,
        is_module,
        is_submodule,
        is_trainable,
        is_weighted,
        trained_by,
    )
    from flake8_mlbugs.queries.autograd.loss_scale import may_be_scaled
    from flake8_mlbugs.queries.autograd.magnitudes import EXP_LIMIT, SIGMOID_LIMIT, magnitude, may_overflow
    from flake8_mlbugs.queries.autograd.mixed_sums import hold_back_returned_cuts, mixed_sums
    from flake8_mlbugs.queries.autograd.objectives import (
        PASSES_ON,
        REDUCTIONS,
        RESHAPES,
        is_coefficient,
        signed_core,
        summands,
        terms_of,
    )
    from flake8_mlbugs.queries.autograd.overwrites import changes, is_surely_recorded, overwrites, viewed
    from flake8_mlbugs.queries.autograd.own_network import hold_back_last_activations
    from flake8_mlbugs.queries.autograd.purity import is_dataset_stage, is_out_of_place
    from flake8_mlbugs.queries.autograd.retention import Kept, carried, differentiating_total, kept_values
    from flake8_mlbugs.queries.autograd.returns import Returned, is_a_loss, is_ground_truth, returned_losses
    from flake8_mlbugs.queries.autograd.saved import savers_of
    from flake8_mlbugs.queries.autograd.scales import (
        NORMALISING,
        is_named_logits,
        losses_given,
        softmaxes_given,
    )
    from flake8_mlbugs.queries.autograd.spelling import (
        assigns_literal,
        is_read_later,
        is_tried_alone,
        is_written_call,
        owner_text,
        reads_own_attribute,
        subject_of,
    )
