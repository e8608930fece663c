"""The order of things: of classes, of a shuffling source's rows, and of a table's index."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.rows.order.blocks import joined_class_by_class, validation_tails
    from flake8_mlbugs.queries.rows.order.classes import first_class_column, misordered_names
    from flake8_mlbugs.queries.rows.order.features import (
        encoded_apart,
        records_without_dummies,
        stacked_on_own_rows,
    )
    from flake8_mlbugs.queries.rows.order.groups import windows_across_groups
    from flake8_mlbugs.queries.rows.order.indexes import misaligned_joins
    from flake8_mlbugs.queries.rows.order.passes import read_apart
