"""What the shipped configs give a setting, each value under the guard that its configs are in use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import Guard, compatible, equals_guard, negated
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import Alternative, Const, Data, Dict, List, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.settings import InUse, Section, Setting, setting_of
from flake8_mlbugs.index.configs.catalog import Config
from flake8_mlbugs.index.configs.lookup import Hit, Lookup, fingerprint
from flake8_mlbugs.index.configs.options import choices_in
from flake8_mlbugs.index.configs.reading import Blank, Table
from flake8_mlbugs.source.imports import Project

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

DEFAULT = "<default>"
"""Where a setting keeps the value that Python gives it, for the configs that do not."""
_CONFIG_IN_USE = Data()
"""The symbol that all these guards test. Nothing is ever stored in it, so runs can share it."""
_CONFIG_IN_USE.names, _CONFIG_IN_USE.born = ("<config>",), 0


def in_use(configs: Iterable[Config], hits: Sequence[Hit] = ()) -> Guard:
    ordered = list(dict.fromkeys(configs))
    test = InUse(ordered)
    test.configs, test.hits = ordered, hits
    return equals_guard(_CONFIG_IN_USE, test)


def configured(vm: Interpreter, value: Value, at: Site) -> list[Alternative]:
    """The values that argparse's `choices` or the shipped configs give a setting. Empty if none is known.

    Those that the present guards rule out are left out. A config that cannot be read is recorded as a gap.
    """
    setting = setting_of(value)
    if setting is None:
        return []
    if choices := _choices(vm, setting):
        offered: list[Alternative] = [((equals_guard(value, each),), Const(each)) for each in choices]
        return [each for each in offered if compatible(each[0], vm.context.guards)]
    alike: dict[object, list[Hit]] = {}
    for hit in hits_for(vm, setting, at):
        alike.setdefault(fingerprint(hit.value), []).append(hit)
    default = value.vars.get(DEFAULT) if isinstance(value, Data) and alike else None
    if isinstance(default, Const):
        alike.pop(fingerprint(default.value), None)
    found: list[Alternative] = [
        ((in_use((each.config for each in hits), hits),), as_value(vm, hits[0].value, at))
        for hits in alike.values()
    ]
    if default:
        others = negated([in_use(each.config for hits in alike.values() for each in hits)])
        if compatible(others, vm.context.guards):
            found.append((others if alike else (), default))
    return found


def is_config_known(vm: Interpreter) -> bool:
    """Whether the run is under some of the shipped configs. What those do not name is then not chosen."""
    return any(isinstance(each.test, InUse) and each.truth for each in vm.context.guards)


def _choices(vm: Interpreter, setting: Setting) -> list[object]:
    if len(setting.keys) != 1 or isinstance(setting.root, Section):
        return []
    declared = [each.memo(choices_in, each).get(str(setting.keys[0]), []) for each in vm.modules]
    if None in declared:
        return []
    choices = [each for listed in declared for each in listed or ()]
    try:
        for edit in setting.edits:
            choices = list(map(edit, choices))
        return list(dict.fromkeys(choices))
    except (AttributeError, TypeError, ValueError, LookupError):
        return []


def hits_for(vm: Interpreter, setting: Setting, at: Site) -> list[Hit]:
    return possible_hits(vm, setting.look_up(vm.project), at)


def possible_hits(vm: Interpreter, found: Lookup, at: Site) -> list[Hit]:
    """The known values, of the configs that may be in use here."""
    tests = [each for each in vm.context.guards if isinstance(each.test, InUse)]

    def is_possible(config: Config) -> bool:
        return all(each.admits(config) for each in tests)

    if unread := [each for each in found.unread if is_possible(each[0])]:
        config, reason = unread[0]
        more = f" (and {len(unread) - 1} more could not be read)" if len(unread) > 1 else ""
        why = Const(f"the config {label_of(config, vm.project)} {reason}{more}")
        vm.lose_sight(vm.new_call(at.node, ops.CALL, []), why, Reason.CONFIG)
    return [each for each in found.hits if is_possible(each.config) and not isinstance(each.value, Blank)]


def label_of(config: Config, project: Project) -> str:
    path = project.display_path(config.file)
    return f"{path} with `{config.override}`" if config.override else path


def as_value(vm: Interpreter, data: object, at: Site) -> Value:
    if isinstance(data, list):
        return List(vm.new_call(at.node, ops.LIST, []), tuple(as_value(vm, each, at) for each in data))
    if isinstance(data, Table):
        result = Dict(vm.new_call(at.node, ops.DICT, []))
        result.vars.update({(key,): as_value(vm, each, at) for key, each in data.items()})
        return result
    return Data() if isinstance(data, Blank) else Const(data)
