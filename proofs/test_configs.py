"""Configs are read and composed as Hydra, OmegaConf, yacs and LightningCLI's parser do it."""

import functools
import random

import hydra
import pytest
import torch
import yaml
from jsonargparse import ArgumentParser
from omegaconf import OmegaConf
from yacs.config import CfgNode

from flake8_mlbugs.index.configs.catalog import Catalog
from flake8_mlbugs.index.configs.lookup import at_keys
from flake8_mlbugs.source.modules import SourceModule


def catalog_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return Catalog(SourceModule(str(folder / name), text) for name, text in sorted(files.items()))


def data_of(config):
    found = at_keys([config], ())
    assert not found.unread
    return found.hits[0].value


def compare_with_hydra(folder, files):
    """Gives the overrides that were compared."""
    variants = catalog_in(folder, files).variants(str(folder), "main")
    with hydra.initialize_config_dir(str(folder), version_base="1.3"):
        for each in variants:
            composed = hydra.compose("main", [each.override] if each.override else [])
            assert data_of(each) == OmegaConf.to_container(composed, resolve=True), (each.override, files)
    return {each.override for each in variants}


def test_a_tree_with_experiments(tmp_path):
    files = {
        "main.yaml": "defaults:\n- base\n- _self_\n- model: a\n- loss@train.loss: ce\n"
        "- optional local: none\n- experiment: null\n- extra: [one, two]\n- optional pair: ${model}\n"
        "width: 8\nname: run-${model.kind}\n",
        "base.yaml": "width: 4\nrate: 1e-3\n",
        "model/a.yaml": "defaults:\n- head: flat\nkind: a\nwidth: ${width}\nagain: ${.kind}\n",
        "model/b.yaml": "defaults:\n- a\n- override head: deep\n- _self_\nkind: b\nwidth: ???\n",
        "model/head/flat.yaml": "layers: 1\nof: ${..kind}\n",
        "model/head/deep.yaml": "layers: [1, '${rate}']\n",
        "loss/ce.yaml": "_target_: torch.nn.CrossEntropyLoss\n",
        "loss/nll.yaml": "_target_: torch.nn.NLLLoss\n",
        "extra/one.yaml": "# @package _global_\nwidth: 16\n",
        "extra/two.yaml": "# @package other.place\nflag: yes\n",
        "pair/b.yaml": "only_with: b\n",
        "experiment/big.yaml": "# @package _global_\ndefaults:\n- override /model: b\n"
        "- override /loss@train.loss: nll\nmodel:\n  width: 64\n",
        "debug/quick.yaml": "# @package _global_\ndefaults:\n- override /model/head: deep\nwidth: 2\n",
    }
    compared = compare_with_hydra(tmp_path, files)
    assert compared > {
        "",
        "model=b",
        "model/head=deep",
        "loss@train.loss=nll",
        "experiment=big",
        "+debug=quick",
    }


def random_tree(rng):
    def body(depth=0):
        keys = rng.sample("abcd", rng.randint(1, 3))
        return {key: body(depth + 1) if key in "ab" and depth < 2 else rng.randrange(100) for key in keys}

    def text(defaults, header=None):
        defaults = list(defaults)
        defaults.insert(rng.randint(0, len(defaults)), "_self_")
        start = f"# @package {header}\n" if header else ""
        return start + yaml.safe_dump({"defaults": defaults, **body()})

    def package():
        return rng.choice(["", "", "@p", "@_global_", "@_here_", "@p.q", "@_global_.r"])

    def header():
        return rng.choice([None, None, "_global_", "h", "_global_.h.i"])

    files = {"main.yaml": text([{f"g{package()}": "x"}, {"k": "x"}, f"shared/s{package()}"])}
    for option in "xy":
        files[f"g/{option}.yaml"] = text([{f"sub{package()}": rng.choice("xy")}], header())
        files[f"g/sub/{option}.yaml"] = text([], header())
        files[f"k/{option}.yaml"] = text([f"/shared/t{package()}"], header())
    files["shared/s.yaml"], files["shared/t.yaml"] = text([], rng.choice([None, "h"])), text([])
    return files


@pytest.mark.parametrize("seed", range(8))
def test_random_trees(tmp_path, seed):
    assert len(compare_with_hydra(tmp_path, random_tree(random.Random(seed)))) == 4


def test_scalars_aliases_and_interpolations(tmp_path):
    text = (
        "a: &a {x: 1e-4, y: 0x1F, z: ~, t: off, s: '12', d: 2020-01-01, f: 1_000, g: .5, h: !!str 5}\n"
        "b: {<<: *a, x: 2}\nkey: y\nc: ${b.${key}}\nl: [1, {m: '${l[0]}'}]\ne: ${l.1.m}_${a.z}\nwhole: ${b}\n"
    )
    (config,) = catalog_in(tmp_path, {"a.yaml": text}).configs
    assert data_of(config) == OmegaConf.to_container(OmegaConf.create(text), resolve=True)


def test_instantiate():
    linear = {"_target_": "torch.nn.Linear", "in_features": 2, "out_features": 3}
    outer = {"_target_": "builtins.dict", "net": linear}
    instantiate = hydra.utils.instantiate
    assert isinstance(instantiate(outer)["net"], torch.nn.Linear)
    assert instantiate({**outer, "_recursive_": False})["net"] == linear
    assert instantiate(linear, out_features=5).out_features == 5
    assert isinstance(instantiate({**linear, "_partial_": True}), functools.partial)
    assert len(instantiate({"_target_": "torch.nn.Sequential", "_args_": [linear, linear]})) == 2
    assert instantiate({"_target_": "builtins.list", "_args_": [[1]]}, [2]) == [2]
    assert instantiate(None) is None


def test_a_yacs_file_is_merged_over_the_defaults(tmp_path):
    (config,) = catalog_in(tmp_path, {"a.yaml": "MODEL:\n  NAME: wide\n"}).configs
    defaults = CfgNode({"MODEL": {"NAME": "plain", "HEAD": "flat"}})
    defaults.merge_from_file(config.file.path)
    assert data_of(config)["MODEL"]["NAME"] == defaults.MODEL.NAME
    assert defaults.MODEL.HEAD == "flat"


class Task:
    def __init__(self, net: torch.nn.Module):
        self.net = net


def test_class_path_builds_the_arguments_of_a_class_that_the_config_does_not_name(tmp_path):
    text = "model:\n  net:\n    class_path: torch.nn.Softmax\n    init_args: {dim: 1}\n"
    (config,) = catalog_in(tmp_path, {"a.yaml": text}).configs
    parser = ArgumentParser()
    parser.add_class_arguments(Task, "model")
    instantiate = getattr(parser, "instantiate", None) or parser.instantiate_classes
    net = instantiate(parser.parse_path(config.file.path)).model.net
    assert isinstance(net, torch.nn.Softmax)
    assert net.dim == data_of(config)["model"]["net"]["init_args"]["dim"]
