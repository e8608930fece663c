"""`torch.distributions`. One that is given logits applies its own softmax or sigmoid, as a loss does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, Const, Data, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_PACKAGE = "torch.distributions"
DISTRIBUTION = f"{_PACKAGE}.Distribution"

registry.declare_class(DISTRIBUTION)
registry.declare_family(_PACKAGE, DISTRIBUTION)
registry.alias(
    f"{_PACKAGE}.{{distribution,categorical,one_hot_categorical,bernoulli,binomial,multinomial,normal,"
    "multivariate_normal,independent,beta,kl}",
    _PACKAGE,
)


def _takes_logits(name: str, params: str, *, binary: bool = False) -> None:
    registry.declare_class(f"{_PACKAGE}.{name}", bases=DISTRIBUTION, params=params)

    @registry.method(f"{_PACKAGE}.{name}", "__init__", params=f"self {params}")
    def given(vm: Interpreter, call: Call) -> None:
        call.name = f"{_PACKAGE}.{name}"
        for parameter, expects in (("logits", Scale.LOGITS), ("probs", Scale.PROBABILITIES)):
            if (value := call[parameter]) and not isinstance(value, Const):
                label = f"{name}({parameter}=)"
                vm.emit(LossComputed(call, label, expects, value, None, call.args[0], binary))


_takes_logits("Categorical", "probs logits")
_takes_logits("OneHotCategorical", "probs logits")
_takes_logits("Multinomial", "total_count probs logits")
_takes_logits("RelaxedOneHotCategorical", "temperature probs logits")
_takes_logits("Bernoulli", "probs logits", binary=True)
_takes_logits("Binomial", "total_count probs logits", binary=True)
_takes_logits("RelaxedBernoulli", "temperature probs logits", binary=True)

registry.operation(ops.LOG_PROB, types=(DISTRIBUTION, ANY), methods="log_prob", params="self value")
for _op in (ops.SAMPLE, ops.RSAMPLE, ops.ENTROPY):
    registry.operation(_op, types=DISTRIBUTION, methods=_op, params="self", gives=roles.TENSOR)
registry.operation(ops.KL_DIVERGENCE, functions=f"{_PACKAGE}.kl_divergence", params="p q", gives=roles.TENSOR)


@registry.function("torch.nn.functional.gumbel_softmax", params="logits tau hard", op=ops.GUMBEL_SOFTMAX)
def _gumbel_softmax(vm: Interpreter, call: Call) -> Value:
    result: Data = vm.derive(call, (roles.TENSOR,))
    vm.emit(LossComputed(call, "gumbel_softmax", Scale.LOGITS, call.first, None, result))
    return result
