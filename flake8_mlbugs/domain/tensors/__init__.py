"""What is known of a tensor: its shape, its scale, and whose memory it shares."""

from flake8_mlbugs.domain.tensors.memory import gradient_owner, tensor_behind
from flake8_mlbugs.domain.tensors.regrouping import joins_distant_axes
from flake8_mlbugs.domain.tensors.scales import (
    TEMPERATURE,
    Scale,
    Scaled,
    scale_reaching,
    scale_trail,
    survives_both_ways,
)
from flake8_mlbugs.domain.tensors.shapes import (
    ATTENTION_RANK,
    Axis,
    Role,
    Shape,
    cannot_match,
    names_a_batch,
    text_of,
)
from flake8_mlbugs.domain.tensors.sizes import (
    Size,
    at_most,
    cancelled,
    differ,
    divided,
    product,
    quotients_in,
    size_text,
    sole_unknown,
    symbol,
    unknowns_in,
)
