"""A module's argparse options, and whether anything reads them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.index.configs.options import declarations_in, destination_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import attributes_named, bindings_of, parent_of, reads_of
from flake8_mlbugs.queries.values.use.fates import importers_of
from flake8_mlbugs.queries.values.use.reads import written_site
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, imports, nodes_in, spells

_PARSING = ("parse_args", "parse_known_args", "parse_intermixed_args")
_CONVERT_BY_THEMSELVES = ("jsonargparse", "LightningCLI", "LightningArgumentParser", "simple_parsing", "tap")
_READ_EVERY_OPTION = ("vars", "__dict__", "_get_kwargs", "from_argparse_args")


class Option(NamedTuple):
    at: Site
    flag: str
    name: str
    """Its attribute in the parsed arguments; empty if that is computed."""
    settings: dict[str | None, ast.expr]

    @property
    def default(self) -> object:
        """`...` if it is not a literal."""
        given = self.settings.get("default")
        return given and getattr(given, "value", ...) if isinstance(given, ast.Constant | None) else ...

    @property
    def may_be_required(self) -> bool:
        return "required" in self.settings and getattr(self.settings["required"], "value", True) is not False


def options_of(program: Program) -> list[Option]:
    """Those that the checked file declares. The run skips them, so they are read from its syntax."""
    module = program.module
    options = []
    for call in module.memo(declarations_in, module):
        flags = [each.value for each in call.args if isinstance(each, ast.Constant)]
        flag = max(map(str, flags), key=len, default="the option")
        settings = {each.arg: each.value for each in call.keywords}
        options.append(Option(written_site(module, call), flag, destination_of(call) or "", settings))
    return options


def converted_by_bool(program: Program) -> Iterator[tuple[Option, Site]]:
    """The options whose text goes through the built-in `bool`, each with its `type`."""
    module = program.module
    for option in program.shared(options_of) if "bool" in module.source else ():
        given, action = option.settings.get("type"), option.settings.get("action")
        if given is None or not _is_bool(given) or bindings_of(option.at, "bool"):
            continue
        if (action is None or getattr(action, "value", "") in ("store", "append")) and not _converts(module):
            if not _is_left_over(program, option):
                yield option, option.at.on(given)


def _is_left_over(program: Program, option: Option) -> bool:
    """Nothing reads it, though other options are read."""
    return is_never_read(program, option) and not all(
        is_never_read(program, each) for each in program.shared(options_of)
    )


def _is_bool(converter: ast.expr) -> bool:
    match converter:
        case ast.Name(id="bool") | ast.Lambda(body=ast.Call(func=ast.Name(id="bool"), args=[ast.Name()])):
            return True
    return False


def _converts(module: SourceModule) -> bool:
    """Whether the parser has its own idea of `bool`."""
    if any(imports(module, each) for each in _CONVERT_BY_THEMSELVES):
        return True
    calls = (parent_of(module, each) for each in attributes_named(module, "register"))
    return any(isinstance(each, ast.Call) and any(map(_is_bool, each.args[1:2])) for each in calls)


def is_never_read(program: Program, option: Option) -> bool:
    module = program.module
    if not option.name.isidentifier() or "action" in option.settings or _is_read_in(module, option.name):
        return False
    users = program.shared(_users_of_the_options)
    if users is None:
        return False
    others = program.project.modules_holding(option.name) if users else []
    return not any(_is_read_in(each, option.name) for each in others)


def _is_read_in(module: SourceModule, name: str) -> bool:
    if module.tree is None:
        return True
    is_attribute = any(type(each.ctx) is ast.Load for each in attributes_named(module, name))
    return is_attribute or name in module.memo(_texts_outside_declarations, module)


def _texts_outside_declarations(module: SourceModule) -> set[object]:
    """`getattr(args, "lr")` and `config["lr"]` read an option too."""
    declared = set(nodes_in(module.memo(declarations_in, module)))
    nodes = nodes_in([module.tree] if module.tree else ())
    return {each.value for each in nodes if type(each) is ast.Constant and each not in declared}


def _users_of_the_options(program: Program) -> list[SourceModule] | None:
    """The modules through which the parsed options may spread; None if they reach what reads any name.

    It is empty if they stay in the checked file.
    """
    module = program.module
    importers = list(importers_of(program, module))
    parsed = [each for each in program.calls(*(Op(f".{name}") for name in _PARSING)) if each.result]
    if not (parsed or importers) or any(map(_reads_every_option, (module, *importers))):
        return None
    results = [each.result for each in parsed if each.result]
    for unseen in program.events(Unseen):
        if any(each in unseen.at.inputs[unseen.at.is_method :] for each in results):
            return None
    names = {name for each in results for name in each.names}
    handed = [parent_of(module, each) for name in names for each in reads_of(module, name)]
    own = {each.names[0] for each in program.definitions} | {"print"}
    stays = all(
        isinstance(each, (ast.Attribute, ast.Return)) or called_name(each or ast.Pass()) in own
        for each in handed
    )
    kept = any(attributes_named(module, name) for name in names)
    return [] if stays and not kept and not importers and names else [module, *importers]


def _reads_every_option(module: SourceModule) -> bool:
    if (
        module.tree is None
        or spells(module, *_READ_EVERY_OPTION)
        or spells(module, ".from_argparse_args(", "._get_kwargs(")
    ):
        return True
    calls = (parent_of(module, each) for each in reads_of(module, "getattr"))
    return any(
        isinstance(each, ast.Call)
        and len(each.args) > 1
        and not isinstance(each.args[1], ast.Constant)
        and ast.unparse(each.args[0]) in module.memo(_owners_of_options, module)
        for each in calls
    )


def _owners_of_options(module: SourceModule) -> set[str]:
    """How the module spells what `parse_args` gives, or else what is customary."""
    nodes = nodes_in([module.tree] if module.tree else ())
    parsed = [each for each in nodes if isinstance(each, ast.Assign) and called_name(each.value) in _PARSING]
    return {"args", "opt", "opts", "config", "self.args", *(ast.unparse(each.targets[0]) for each in parsed)}
