"""What a number is measured in: which scaler a value is in, and whether it is a sum or a mean, over what."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.units.averages import averaged_scores, keras_batch_scores
    from flake8_mlbugs.queries.values.units.counts import Miscount, miscounts
    from flake8_mlbugs.queries.values.units.quantities import accuracies_of_quantities
    from flake8_mlbugs.queries.values.units.scaling import mixed_units, undone_without_offset
