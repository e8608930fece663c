"""Hydra, OmegaConf, yacs, and the functions that build from `class_path` or `target`."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Argument,
    Attribute,
    Const,
    Data,
    Object,
    Value,
    Wrapper,
    constant,
    exact_items,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.domain.settings import Section
from flake8_mlbugs.index.configs.catalog import Catalog, Config
from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.models.configs import instances
from flake8_mlbugs.models.configs.alternatives import DEFAULT, configured
from flake8_mlbugs.models.configs.building import instantiate, locate
from flake8_mlbugs.models.configs.recipes import HYDRA, LATENT_DIFFUSION, LIGHTNING

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_CFG_NODE = "yacs.config.CfgNode"
_INITIALISERS = ("hydra.initialize", "hydra.initialize_config_dir")

registry.alias("hydra.utils.call", "hydra.utils.instantiate")
registry.alias("hydra.experimental.compose", "hydra.compose")
registry.alias("{fvcore.common.config,detectron2.config}.CfgNode", _CFG_NODE)


@function("hydra.main", params="config_path config_name")
def _main(vm: Interpreter, made: Call) -> Value:
    path = made.const("config_path")
    root = os.path.normpath(os.path.join(made.module.folder, path)) if isinstance(path, str) else None
    configs = _composed_from(root, _config_name(made))

    def decorate(vm: Interpreter, call: Call) -> Value:
        task = call.first

        def run(vm: Interpreter, call: Call) -> Value:
            given = call.args[0] if call.args else None
            is_from_caller = given is not None and type(given) is not Argument
            return vm.call(task, call if is_from_caller else call.with_args([Section(configs)], {}))

        return Wrapper(call, task, run)

    return Wrapper(made, NONE, decorate)


def _config_name(made: Call) -> object:
    """Written out, or the script's own as in `Path(__file__).stem`."""
    match made["config_name"]:
        case Attribute(name="stem", owner=Value(origin=Call(name="pathlib.Path", args=[path]))):
            if "__file__" in path.names:
                return os.path.splitext(os.path.basename(made.module.path))[0]
    return made.const("config_name")


@function("hydra.compose", params="config_name overrides")
def _compose(vm: Interpreter, call: Call) -> Value:
    started = [each for name in _INITIALISERS for each in vm.calls.get(Op(name), ())]
    root = None
    if started and isinstance(path := constant(started[-1].first), str):
        root = os.path.normpath(os.path.join(started[-1].module.folder, path))
    return Section(_composed_from(root, call.const("config_name")))


@function(_INITIALISERS, params="config_path|config_dir")
@function("omegaconf.{open_dict,read_write}")
def _context(vm: Interpreter, call: Call) -> Value:
    return Object(call, ("contextlib.AbstractContextManager",))


def _composed_from(root: str | None, name: object) -> Callable[[Catalog], list[Config]]:
    """Where the folder or the name is computed, or left to the command line, any that fits will do."""

    def configs(catalog: Catalog) -> list[Config]:
        if root and isinstance(name, str):
            return catalog.variants(root, name)
        if isinstance(name, str):
            endings = tuple(os.sep + os.path.normpath(name) + each for each in ("", ".yaml", ".yml"))
            return [each for each in catalog.configs if each.file.path.endswith(endings)]
        return [each for each in catalog.configs if root is None or each.file.folder == root]

    return configs


@function("hydra.utils.instantiate", params="config")
def _instantiate(vm: Interpreter, call: Call) -> Value | None:
    keywords = {key: each for key, each in call.keywords.items() if call.args or key != "config"}
    return instantiate(vm, call, call.first, HYDRA, call.with_args(call.args[1:], keywords))


@function("{ldm,sgm,taming}.util.instantiate_from_config", params="config")
def _instantiate_from_config(vm: Interpreter, call: Call) -> Value | None:
    """For when the package is installed. A project's own copy of the function is followed like any other."""
    return instantiate(vm, call, call.first, LATENT_DIFFUSION, call.with_args([], {}))


@function("lightning.pytorch.cli.instantiate_class", params="args init")
def _instantiate_class(vm: Interpreter, call: Call) -> Value | None:
    given, section = call.first, call["init"]
    args = (exact_items(given) if given.types == ("builtins.tuple",) else None) or (given,)
    return instantiate(vm, call, section, LIGHTNING, call.with_args(list(args), {})) if section else None


@function("hydra.utils.{get_class,get_method,get_static_method,get_object}", params="path")
def _get_class(vm: Interpreter, call: Call) -> Value | None:
    path = call.first
    named = [((), path)] if isinstance(path, Const) else configured(vm, path, call)
    found = [(guards, locate(vm, constant(each), call) or Data(call)) for guards, each in named]
    return join(found, call) if found else None


@function(
    "omegaconf.OmegaConf.{resolve,set_struct,set_readonly,register_new_resolver,register_resolver,save}"
)
@method(_CFG_NODE, "merge_from_file merge_from_list merge_from_other_cfg freeze defrost set_new_allowed")
def _no_result(vm: Interpreter, call: Call) -> Value:
    return NONE


@function(_CFG_NODE)
def _cfg_node(vm: Interpreter, call: Call) -> Value:
    return Data(call, (_CFG_NODE, ANY))


@method(_CFG_NODE, "clone")
def _clone(vm: Interpreter, call: Call) -> Value:
    return call.first


@method(_CFG_NODE, "__setattr__")
def _set_default(vm: Interpreter, call: Call) -> Value | None:
    """What Python writes is only the default: files and the command line are merged over it."""
    owner, name, value = call.args
    if not isinstance(value, Const) and _CFG_NODE not in value.types:
        return None
    setting = vm.attribute(owner, str(constant(name)), call.node)
    if not isinstance(setting, Data) or setting.origin is None or setting.origin.first is not owner:
        return None
    if isinstance(value, Const):
        vm.store(setting, DEFAULT, value)
    else:
        setting.types = value.types
    return NONE


def _configured_instances(vm: Interpreter, cls: Class, unknown: Object) -> list[Callable[[], Value]]:
    """No config is looked for unless the class works with something that its constructor is given."""
    kept = {name for name, held in unknown.vars.items() if type(held) is Argument}
    methods = [each for node in cls.node.body if isinstance(each := vm.definitions.get(node), Function)]
    given = {
        each.arg
        for function_ in methods
        if function_.name == "__init__"
        for each in ast.walk(function_.node.args)
        if isinstance(each, ast.arg)
    }
    calls = {name for each in methods for name in digest_of(vm.main.source, each.node).calls}
    has_hook = any(each.name in vm.models.driving_hooks for each in methods)
    return instances.makers_of(vm, cls) if calls & (kept | given) or (kept and has_hook) else []


registry.SHIPPED.instance_makers.append(_configured_instances)
registry.SHIPPED.instance_conditions.append(instances.configs_choosing)
