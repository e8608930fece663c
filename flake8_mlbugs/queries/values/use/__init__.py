"""Whether what a program makes or sets is ever put to use: a result, a layer, a setting, an option."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.use.arguments import slipped_arguments
    from flake8_mlbugs.queries.values.use.layers import Bypass, bypassed_layers, unchained_layers
    from flake8_mlbugs.queries.values.use.options import converted_by_bool, is_never_read, options_of
    from flake8_mlbugs.queries.values.use.settings import idle_settings
    from flake8_mlbugs.queries.values.use.sharing import shared_layers
    from flake8_mlbugs.queries.values.use.twin_data import unused_augmentations, unused_preparations
    from flake8_mlbugs.queries.values.use.twin_models import (
        forgotten_bests,
        passed_over_models,
        untuned_saves,
        unused_restorations,
    )
    from flake8_mlbugs.queries.values.use.twin_predictions import stale_outputs, stale_predictions
