"""Library objects that are true when they are tested, as in `if self.shortcut:` or `if scheduler:`."""

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.kinds import TRUTHY
from flake8_mlbugs.domain import roles

registry.declare_class([roles.MODULE, roles.OPTIMIZER, roles.SCHEDULER], bases=[TRUTHY])
