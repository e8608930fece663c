"""MLB826 and the checklist's item on dependencies, on the set-ups that projects have."""

import json
import random

import pytest
from helpers import write_project
from helpers.command import mlbugs, notebook

from flake8_mlbugs.review.audit.dependencies.formats import reader_of, searcher_of

SHA = "0123456789abcdef0123456789abcdef01234567"
GIT = "https://x.invalid/pytorch/pytorch.git"
WHEEL = "https://x.invalid/cu118/torch-2.1.0%2Bcu118-cp311-cp311-linux_x86_64.whl"
CONDA = "https://x.invalid/pytorch/linux-64/pytorch-2.1.0-py3.11_cpu_0"
PROJECT = "[project]\nname = 'x'\n"
RANGE = {"pyproject.toml": PROJECT + "dependencies = ['torch>=2']"}
DYNAMIC = PROJECT + "dynamic = ['dependencies']\n"
POETRY = "[tool.poetry.dependencies]\n"

# Each is pinned where its `V` stands for `==2.1.0`, and loose where it stands for `>=2.1.0`.
EITHER_WAY = {
    "hashes": {"requirements.txt": "--pre\nTorch[o] V ; os_name == 'a' \\\n  --hash=sha256:0  # via x"},
    "comment with a backslash": {"requirements.txt": "# C:\\\ntorchV"},
    "option on the line": {"requirements.txt": "torchV --index-url https://x.invalid"},
    "links on the line": {"requirements.txt": "torch[a]V -f https://x.invalid/a.html"},
    "nested -r": {"requirements.txt": "-r a/b.list", "a/b.list": "--requirement=c", "a/c": "torchV"},
    "cycle": {"requirements.txt": "-r requirements.txt\ntorchV"},
    "-c": {"requirements.txt": "-c pins.txt\ntorch", "pins.txt": "torchV"},
    "-e": {"requirements.txt": "-e ./vendor/x[a]", "vendor/x/setup.py": "setup(install_requires=['torchV'])"},
    "-e .": {"requirements.txt": "-e .", "pyproject.toml": PROJECT + "dependencies = ['torchV']"},
    "folder": {"requirements/gpu.txt": "torchV"},
    "compiled": {"requirements.in": "torch", "requirements.txt": "torchV"},
    "other name": {"deps.txt": "torchV"},
    "rye": {"requirements.lock": "torchV"},
    "extra": {"pyproject.toml": "[project.optional-dependencies]\ngpu = ['torchV']"},
    "group": {"pyproject.toml": "[dependency-groups]\na = [{include-group = 'b'}]\nb = ['torchV']"},
    "dynamic": {
        "pyproject.toml": DYNAMIC + "[tool.setuptools.dynamic]\ndependencies = {file = ['a.txt']}",
        "a.txt": "torchV",
    },
    "dynamic by setup.py": {"pyproject.toml": DYNAMIC, "setup.py": "setup(install_requires=['torchV'])"},
    "hatch hook": {
        "pyproject.toml": DYNAMIC + "[tool.hatch.metadata.hooks.requirements_txt]\nfiles = ['a.txt']",
        "a.txt": "torchV",
    },
    "hatch": {"hatch.toml": "[envs.default]\ndependencies = ['torchV']"},
    "flit": {"pyproject.toml": "[tool.flit.metadata]\nrequires = ['torch (V)']"},
    "uv dev": {"pyproject.toml": "[tool.uv]\ndev-dependencies = ['torchV']"},
    "uv constraint": {
        "pyproject.toml": RANGE["pyproject.toml"] + "\n[tool.uv]\nconstraint-dependencies = ['torchV']"
    },
    "pdm": {"pyproject.toml": "[tool.pdm.dev-dependencies]\na = ['-e file:///${PROJECT_ROOT}/', 'torchV']"},
    "poetry": {"pyproject.toml": POETRY + "torch = {version = 'V', source = 'a'}"},
    "poetry dev": {"pyproject.toml": "[tool.poetry.dev-dependencies]\ntorch = 'V'"},
    "poetry group": {"pyproject.toml": "[tool.poetry.group.a.dependencies]\ntorch = 'V'"},
    "poetry platforms": {"pyproject.toml": POETRY + "torch = [{version = '2.1.0+cpu'}, {version = 'V'}]"},
    "markers": {"requirements.txt": "torch==2.0.1; os_name == 'nt'\ntorchV; os_name != 'nt'"},
    "pixi": {"pixi.toml": "[pypi-dependencies]\ntorch = 'V'"},
    "pixi feature": {"pyproject.toml": "[tool.pixi.feature.a.target.linux.dependencies]\npytorch-gpu = 'V'"},
    "pipfile": {"Pipfile": "[[source]]\nname = 'a'\n[dev-packages]\ntorch = {version = 'V'}"},
    "setup.cfg": {"setup.cfg": "[options]\ninstall_requires =\n  a\n  torchV"},
    "setup.cfg file": {"setup.cfg": "[options]\ninstall_requires = file: a.txt", "a.txt": "torchV"},
    "setup.py sum": {"setup.py": "A: list = ['a']\nA.append('torchV')\nsetup(install_requires=A + ['b'])"},
    "setup.py dict": {"setup.py": "A = {'extras_require': dict(a=['torchV'])}\nsetup(**A)"},
    "setup.py reads": {
        "setup.py": "with open('a.txt') as f:\n    A = f.readlines()\nsetup(install_requires=A)",
        "a.txt": "torchV",
    },
    "conda": {"environment.yml": "dependencies:\n- python=3.11\n- pytorch::pytorchV"},
    "conda pip": {"lab.yaml": "dependencies:\n- pip:\n  - -r file:a.txt", "a.txt": "torchV"},
    "conda brackets": {"environment.yml": "dependencies:\n- pytorch[version='V',build=a]"},
    "cog": {"cog.yaml": "build:\n  python_packages:\n  - torchV"},
    "docker": {"docker/Dockerfile.gpu": "FROM python:3\nRUN a && pip3 install -U \\\n# b\n  'torchV' && c"},
    "docker list": {"Dockerfile": 'FROM ubuntu AS a\nFROM a\nRUN ["pip", "install", "torchV"]'},
    "docker copy": {"Dockerfile": "FROM python\nRUN pip install -qr /tmp/a.txt", "a.txt": "torchV"},
    "shell": {"install.sh": 'A="V"\nconda create -n torch -c pytorch "pytorch${A}" > log 2>&1'},
    "make": {"Makefile": "a:\n\tuv pip install -f https://x.invalid/a.html 'torchV'"},
    "inline": {"a.py": "# /// script\n# dependencies = [\n#   'torchV',\n# ]\n# ///\nimport torch"},
    "subprocess": {"a.py": "run([sys.executable, '-m', 'pip', 'install', 'torchV'])\nimport torch"},
    "modal": {"a.py": "image.pip_install('torchV')\nimport torch"},
    "databricks": {"a.py": "# Databricks notebook source\n# MAGIC %pip install 'torchV'\nimport torch"},
    "notebook": {"a.py": "", "a.ipynb": notebook("%pip install -q 'torchV'  # it's big", "import torch")},
    "bash cell": {"a.py": "", "a.ipynb": notebook("%%bash\npython -m pip install 'torchV'", "import torch")},
    "through torchvision": {"requirements.txt": "torch\ntorchvisionV"},
}
PINNED = {
    "wheel": {"requirements.txt": WHEEL},
    "equal bounds": {"requirements.txt": "torch>=2.1.0,<=2.1.0"},
    "local wheel": {"requirements.txt": "./wheels/torch-2.1.0-cp311-none-any.whl"},
    "commit": {"requirements.txt": f"-e git+{GIT}@{SHA}#egg=torch"},
    "tag": {"requirements.txt": "git+ssh://git@x.invalid/pytorch/pytorch.git@v2.1.0"},
    "archive": {"requirements.txt": "torch @ https://x.invalid/a/b/archive/refs/tags/v2.1.0.zip"},
    "conda export": {"requirements.txt": "_libgcc_mutex=0.1=main\npytorch=2.1.0=py3.11_0"},
    "conda list": {"requirements.txt": "pytorch    2.1.0    py3.11_0    pytorch"},
    "conda explicit": {"spec-file.txt": f"@EXPLICIT\n{CONDA}.tar.bz2#{SHA}"},
    "conda minor": {"environment.yml": "dependencies:\n- pytorch=2.1.*=*cuda*"},
    "poetry url": {"pyproject.toml": POETRY + f"torch = {{url = '{WHEEL}'}}"},
    "uv source": {
        "pyproject.toml": RANGE["pyproject.toml"]
        + f"\n[tool.uv.sources]\ntorch = {{git = '{GIT}', rev = '{SHA}'}}"
    },
    "uv.lock": RANGE | {"uv.lock": "[[package]]\nname = 'torch'\nversion = '2.1.0'\n" + "#\n" * 1_100_000},
    "pylock": RANGE | {"pylock.gpu.toml": "[[packages]]\nname = 'torch'\nversion = '2.1.0'"},
    "Pipfile.lock": RANGE | {"Pipfile.lock": json.dumps({"default": {"torch": {"version": "==2.1.0"}}})},
    "pixi.lock": RANGE | {"pixi.lock": f"packages:\n- conda: {CONDA}.conda\n  size: 1"},
    "conda-lock": RANGE | {"conda-lock.yml": f"package:\n- name: torch\n  url: {WHEEL}"},
    "image": RANGE | {"Dockerfile": "ARG TAG=23.10\nFROM --platform=a nvcr.io/nvidia/pytorch:${TAG}-py3"},
    "beside a doubt": {"requirements.txt": "-r gone.txt\ntorch==2.1.0"},
    "own package": {"a.py": "import torch, timm", "timm/__init__.py": "", "requirements.txt": "torch==2.1"},
    "other import name": {"a.py": "import sklearn", "requirements.txt": "Scikit_Learn==1.5.0"},
    "old keras": {"a.py": "import keras", "requirements.txt": "tensorflow-gpu==2.9.1"},
}
LOOSE = {
    "branch": {"requirements.txt": f"torch @ git+{GIT}@main"},
    "branch with a digit": {"requirements.txt": f"torch @ git+{GIT}@2fix"},
    "wildcard": {"requirements.txt": "torch==2.*"},
    "conda major": {"environment.yml": "dependencies:\n- pytorch=2"},
    "conda build": {"environment.yml": "dependencies:\n- pytorch=*=*cuda*"},
    "conda either": {"environment.yml": "dependencies:\n- pytorch 2.0|2.1"},
    "caret": {"pyproject.toml": POETRY + "torch = '^2.1.0'"},
    "another's extra": {"requirements.txt": "transformers[torch]==4.40.0"},
    "readme": {"README.md": "Run `pip install torch` first."},
    "the docs' pin": RANGE | {"docs/requirements.txt": "torch==2.1.0"},
    "a sibling's pin": RANGE | {"b/requirements.txt": "torch==2.1.0", "b/b.py": "import torch"},
    "a run's log": RANGE | {"wandb/run-1/files/requirements.txt": "torch==2.1.0"},
    "one notebook's pin": RANGE | {"a.ipynb": notebook("!pip install torch==2.1.0", "import torch")},
    "ignored lock": RANGE
    | {".gitignore": "uv.lock", "uv.lock": "[[package]]\nname = 'torch'\nversion = '2'"},
    "a channel": RANGE | {"pixi.lock": "- url: https://x.invalid/pytorch/\n- conda: https://x/a-1.0-0.conda"},
}
UNDECLARED = {
    "nothing": {},
    "others": {"requirements.txt": "# torch==2.1.0\ntorchmetrics==1.0.0"},
    "for the build": {"pyproject.toml": "[build-system]\nrequires = ['torch==2.1.0']"},
    "commented": {"a.sh": "# pip install torch==2.1.0\necho pip install torch==2.1.0"},
    "in a message": {"a.py": "", "a.ipynb": notebook("import torch\nraise E('pip install torch==2.1.0')")},
    "a list of words": {"species.txt": "torch\nlamp"},
    "a namesake": {"a.py": "", "xgboost.py": "import xgboost"},
}
NOT_UNDERSTOOD = {
    "missing include": {"requirements.txt": "-r gone.txt\ntorch"},
    "remote constraints": {"requirements.txt": "-c https://x.invalid/c.txt\ntorch"},
    "outside": {"requirements.txt": "-r ../outside.txt", "../outside.txt": "torch==2.1.0"},
    "variable": {"requirements.txt": "torch==${VERSION}"},
    "typo": {"requirements.txt": "torch=>2.1"},
    "only constrained": {"constraints.txt": "torch==2.1.0"},
    "computed": RANGE | {"setup.py": "setup(install_requires=[f'torch=={v}'])"},
    "unpacked": {"setup.py": "setup(**load())"},
    "back end": {"pyproject.toml": DYNAMIC},
    "broken lock": RANGE | {"poetry.lock": "<<<<<<< HEAD"},
    "broken inline": {"a.py": "# /// script\n# dependencies = [\n# ///\nimport torch"},
    "unknown image": RANGE | {"Dockerfile": "FROM lab/base:3"},
    "shell variable": {"a.sh": "pip install $PACKAGES"},
    "readme": RANGE | {"README.md": "```\nconda install pytorch==2.1.0 -c pytorch\n```"},
    "listed in a readme": {"README.md": "## Needs\n- pytorch==1.12.1"},
    "elsewhere": {"docs/requirements.txt": "torch==2.1.0"},
    "maybe optional": {"a.py": "import numpy\ndef f():\n    import torch", "requirements.txt": "numpy==2.0"},
    "new keras": {"a.py": "import keras", "requirements.txt": "tensorflow==2.16.1"},
}


def judged(tmp_path, files, *arguments):
    root = write_project(tmp_path / "project", {"a.py": "import torch"} | files)
    report = mlbugs("review", "--output-format=json", *arguments, cwd=root).json()
    [item] = [each for each in report["checklist"] if each["name"] == "dependencies"]
    return item, [each for each in report["findings"] if each["code"] == "MLB826"], report


def outcome(tmp_path, files, *arguments):
    item, findings, _ = judged(tmp_path, files, *arguments)
    return item["status"], ["loose" if "not pinned" in each["message"] else "undeclared" for each in findings]


def with_version(files, version):
    def fill(text):
        return text.replace(b"V", version.encode()) if isinstance(text, bytes) else text.replace("V", version)

    return {name: fill(text) for name, text in files.items()}


@pytest.mark.parametrize("name", EITHER_WAY)
def test_the_version_decides(tmp_path, name):
    assert outcome(tmp_path, with_version(EITHER_WAY[name], "==2.1.0")) == ("in-place", [])
    assert outcome(tmp_path / "b", with_version(EITHER_WAY[name], ">=2.1.0")) == ("missing", ["loose"])


@pytest.mark.parametrize("name", PINNED)
def test_pinned(tmp_path, name):
    assert outcome(tmp_path, PINNED[name]) == ("in-place", [])


@pytest.mark.parametrize("name", LOOSE)
def test_loose(tmp_path, name):
    assert outcome(tmp_path, LOOSE[name]) == ("missing", ["loose"])


@pytest.mark.parametrize("name", UNDECLARED)
def test_undeclared(tmp_path, name):
    assert outcome(tmp_path, UNDECLARED[name]) == ("missing", ["undeclared"])


@pytest.mark.parametrize("name", NOT_UNDERSTOOD)
def test_could_not_tell_and_says_why(tmp_path, name):
    item, findings, _ = judged(tmp_path, NOT_UNDERSTOOD[name])
    assert (item["status"], findings) == ("unknown", [])
    assert f"{item['file']}: " in item["detail"]


def test_a_subfolder_has_the_files_of_its_repository(tmp_path):
    files = {"src/b.py": "import torch", "requirements.txt": "torch==2.1.0"}
    assert outcome(tmp_path, files, "src") == ("in-place", [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    files = {"requirements.txt": "numpy==2.0 \\\r\n --hash=a\r\ntorch\r\n".encode(encoding)}
    _, [finding], _ = judged(tmp_path, files)
    assert (finding["file"], finding["line"]) == ("requirements.txt", 3)


def test_a_loose_library_is_reported_in_the_dependency_file(tmp_path):
    _, [finding], _ = judged(tmp_path, RANGE | {"README.md": "pip install torch"})
    assert (finding["file"], finding["line"]) == ("pyproject.toml", 3)


def test_an_empty_file_is_a_dependency_file(tmp_path):
    _, [finding], _ = judged(tmp_path, {"requirements.txt": ""})
    assert finding["message"].startswith("torch is imported and not declared")


def test_a_url_is_never_shown(tmp_path):
    text = "torch @ git+https://me:hunter2@x.invalid/a.git\n-r https://me:hunter2@x.invalid/b.txt"
    assert "hunter2" not in json.dumps(judged(tmp_path, {"requirements.txt": text})[2])


def test_a_damaged_file_gives_a_result_or_a_value_error():
    chance = random.Random(0)
    samples = [each for files in (*EITHER_WAY.values(), *PINNED.values()) for each in files.items()]
    read = 0
    for name, text in samples * 20:
        if (reader := reader_of(name) or searcher_of(name)) and len(text) < 1000:
            text, at = text.replace("V", "==2.1"), chance.randrange(len(text))
            noise = "".join(chance.choices("\n []{}:=,'\"#-*&!@<>|?.1a\0é$/\\", k=chance.randrange(4)))
            try:
                entries = list(reader(name, text[:at] + noise + text[at + chance.randrange(6) :]))
            except ValueError:
                continue
            assert all(isinstance(each[0], str) for each in entries)
            read += 1
    assert read > 500
