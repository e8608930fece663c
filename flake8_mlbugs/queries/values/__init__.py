"""What a value is, what it was made from, and what uses it."""

from flake8_mlbugs.core.run.classes import DATACLASS, is_reassigned
from flake8_mlbugs.core.run.operators import ARITHMETIC
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.definitions import Class, Function, FunctionNode, Method, Scope
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    JOINS,
    ORDERINGS,
    ancestors,
    ancestors_through,
    ancestors_up_to,
    inputs_of,
    nested_in,
    operands_through,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Dict,
    External,
    List,
    Object,
    TooMany,
    Tuple,
    Value,
    Wrapper,
    constant,
    contents_of,
    entries_of,
    exact_items,
    library_name,
    outermost_owner,
    sequence_of,
    with_owners,
)
from flake8_mlbugs.domain.identities import (
    READS,
    carried_pairs,
    determinants,
    hands_back,
    held,
    identity,
    original,
    roots,
    stands_for_many,
    stuck_in,
)
from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.gaps import cut_short_by
    from flake8_mlbugs.queries.values import tensor_uses
    from flake8_mlbugs.queries.values.attention import folds_leading_axes, is_attended, were_cut_together
    from flake8_mlbugs.queries.values.columns import (
        columns_of_unknown_rank,
        hold_back_sums_by_example,
        hold_back_unknown_ranks,
    )
    from flake8_mlbugs.queries.values.layouts import (
        heads_cut_in_place,
        heads_left_ahead,
        is_only_viewed_again,
        is_read_channels_first,
        own_axis_moved,
    )
    from flake8_mlbugs.queries.values.shape_causes import broadcast_behind, misread_behind, regrouping_behind
    from flake8_mlbugs.queries.values.users import applied_to, descendants, users_of

__all__ = [
    "directions",
    "listings",
    "pictures",
    "tokens",
    "units",
    "use",
    "widths",
]  # loaded with the rules that use it
