"""Where gradients flow, and what cuts or freezes them."""

from flake8_mlbugs.queries.autograd.cuts import Cause, Cut, asks_for_gradient
from flake8_mlbugs.queries.autograd.freezing import switched_owners, switches
from flake8_mlbugs.queries.autograd.gradients import (
    WEIGHTED_OPS,
    Gradients,
    Link,
    comes_from_network,
    is_in_place,
    is_submodule,
    is_weighted,
)
from flake8_mlbugs.queries.autograd.objectives import (
    PASSES_ON,
    REDUCTIONS,
    is_coefficient,
    summands,
    terms_of,
)
from flake8_mlbugs.queries.autograd.overwrites import Change, overwrites
