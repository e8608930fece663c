"""Token ids: what they are made of, how they are padded, masked and lined up, and what attends to them."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.tokens.attention import mask_uses
    from flake8_mlbugs.queries.values.tokens.causality import (
        also_reads_the_prompt,
        cache_behind,
        causal_flag,
        is_causal,
        sees_the_future,
    )
    from flake8_mlbugs.queries.values.tokens.endings import (
        adds_second_bos,
        eos_hidden_by,
        is_tokenised_elsewhere,
        leaves_the_reply_unopened,
        needs_no_eos,
        reply_with_no_end,
        templates_ending,
        templates_in,
    )
    from flake8_mlbugs.queries.values.tokens.families import Kind
    from flake8_mlbugs.queries.values.tokens.masks import TO_HIDE, TO_KEEP
    from flake8_mlbugs.queries.values.tokens.networks import (
        Pass,
        generations,
        may_be_the_projects_own,
        passes,
    )
    from flake8_mlbugs.queries.values.tokens.objectives import (
        alignments,
        labels_for_unseen_models,
        objectives,
    )
    from flake8_mlbugs.queries.values.tokens.pooling import (
        Reads,
        first_token_is_read,
        lacks_padding_mask,
        padding_of,
        poolings,
    )
    from flake8_mlbugs.queries.values.tokens.sequences import Padding
    from flake8_mlbugs.queries.values.tokens.texts import texts_of
    from flake8_mlbugs.queries.values.tokens.trainers import (
        accumulation_of,
        ignores_the_item_count,
        leaves_the_loss_unscaled,
        prompts_unmasked,
    )
    from flake8_mlbugs.queries.values.tokens.truths import truths_taken
