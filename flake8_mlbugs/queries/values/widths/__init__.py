"""The floating-point width of weights, buffers and tensors, and what half precision cannot hold."""

from flake8_mlbugs.queries.values.widths.casts import Half, Widths
from flake8_mlbugs.queries.values.widths.rounding import rounded_averages, rounded_positions, rounded_updates
