"""The floating-point width of weights, buffers and tensors, and what half precision cannot hold."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.widths.casts import Half, Widths
    from flake8_mlbugs.queries.values.widths.rounding import (
        rounded_averages,
        rounded_positions,
        rounded_updates,
    )
