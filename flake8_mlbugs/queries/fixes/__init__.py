"""The fixes that rules offer. Each gives None unless its conditions are known to hold.

A fix is `safe` if it changes no result. Each has a case in `proofs/test_fixes.py`, which runs it.
"""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.fixes.autograd import (
        assign_tensor,
        call_requires_grad,
        compute_out_of_place,
        detach_loss,
        names_for,
        turn_gradients_off,
    )
    from flake8_mlbugs.queries.fixes.checkpoints import restore_scheduler, watch_the_other_way
    from flake8_mlbugs.queries.fixes.containers import register_container
    from flake8_mlbugs.queries.fixes.estimators import (
        reorder_split,
        swap_truth_and_prediction,
        transform_only,
    )
    from flake8_mlbugs.queries.fixes.images import sort_listings, subtract_as_floats, take_the_nearest
    from flake8_mlbugs.queries.fixes.jax import assign_copy, copied_text, make_array, update_with_at
    from flake8_mlbugs.queries.fixes.keras import call_reset_state, flip_from_logits, pass_training_flag
    from flake8_mlbugs.queries.fixes.language import (
        compare_with_none,
        leave_out_special_tokens,
        open_the_reply,
    )
    from flake8_mlbugs.queries.fixes.losses import (
        compare_with_zero,
        fuse_log_softmax,
        swap_prediction_and_target,
        take_logits,
    )
    from flake8_mlbugs.queries.fixes.modules import (
        call_library_method,
        call_own_method,
        call_super_init,
        copy_model,
        copy_state,
        pass_the_mode,
        switch_mode,
        switches_back,
    )
    from flake8_mlbugs.queries.fixes.optimizers import (
        clear_gradients,
        keep_as_list,
        keep_last_batch,
        shuffle,
        unscale_before,
        update_scaler,
    )
    from flake8_mlbugs.queries.fixes.processes import clip_through_the_wrapper, step_without_argument
    from flake8_mlbugs.queries.fixes.scores import keep_the_order, take_second_column
    from flake8_mlbugs.queries.fixes.shapes import drop_last_axis, name_the_axis, pass_batch_first, use_axis
    from flake8_mlbugs.queries.fixes.wiring import build_each, name_the_argument, parse_yes_or_no
