"""A proof shows that a rule's bug is real: the checker reports it, and running it does the stated harm.

    def test_gradients_pile_up():
        buggy, fixed = prove("MLB001", edit(TRAINING, "optimizer.zero_grad()", "pass"), TRAINING)
        assert buggy["gradient"] == 3 * fixed["gradient"]

Programs set their own seeds and make their own data. Run the proofs with scripts/proofs.
"""

import importlib.util
import os
import tempfile
import warnings

import pytest
from helpers import clean, codes, lint_file, write_project

from flake8_mlbugs.files.document import apply_edits

LEFT_OUT = {
    "is built from source, or against one build of torch": "apex deepspeed flash_attn horovod torch_xla",
    "is used from a clone of its repository": "dassl detectron2 ldm sgm taming",
    "needs an older torch": "composer",
    "needs the compiled MMCV": "mmaction mmagic mmcv mmdet mmdet3d mmocr mmpose mmpretrain mmseg",
    "needs an older Python or torchvision": "attrdict basicsr",
    "needs a nightly build of TensorFlow Probability": "distrax",
    "is a large download for a few names": "catboost keras_hub",
    "is a client that reports runs to a service": "comet_ml neptune swanlab trackio wandb",
}
"""The libraries that the models name and the `proofs` extra does not install, by the reason."""


def require(library):
    """Skip for a library that is left out on purpose. Any other must be installed."""
    if importlib.util.find_spec(library) is None:
        for reason, names in LEFT_OUT.items():
            if library in names.split():
                pytest.skip(f"{library} {reason}")
        pytest.fail(f"{library} is not installed: add it to the `proofs` extra")


class Run:
    """What a program did. `run["x"]` is its global `x`, provided that it ran to the end."""

    def __init__(self, namespace, error, warnings):
        self.namespace = namespace
        self.error = error
        self.warnings = warnings

    def __getitem__(self, name):
        if self.error is not None:
            raise self.error
        return self.namespace[name]


def prove(code, buggy, fixed, *, run=None):
    """Assert that `buggy` gets `code`, and that `fixed` is silent and does not raise. Returns both runs.

    If a fix is offered for `buggy`, what that makes of it must run too. `run` runs a file elsewhere.
    """
    buggy_findings, buggy_run = _lint_and_run(buggy, code, run)
    fixed_findings, fixed_run = _lint_and_run(fixed, code, run)
    if fixed_run.error is not None:
        raise fixed_run.error
    assert code in codes(buggy_findings), f"{code} is not reported on the buggy program: {buggy_findings}"
    assert not fixed_findings, f"the fixed program is not silent: {fixed_findings}"
    _run_fixes(buggy, buggy_findings, code, run)
    return buggy_run, fixed_run


def run_offered_fixes(source, code):
    """The run of a program, and for each finding of `code` that has a fix: that fix, and the run with it."""
    findings, run = _lint_and_run(source, code)
    return run, _run_fixes(source, findings, code)


def _run_fixes(source, findings, code, runner=None):
    runs = []
    for fix in (each.fix for each in findings if each.code == code and each.fix):
        left, run = _lint_and_run(apply_edits(clean(source), fix.edits), code, runner)
        assert len(left) < len(findings), f"{fix.message} leaves {left}"
        if run.error is not None:
            raise run.error
        runs.append((fix, run))
    return runs


def edit(source, old, new):
    """The twin of a program: its one `old` replaced by `new`, after the indentation is cleaned."""
    source = clean(source)
    assert source.count(old) == 1, f"{old!r} occurs {source.count(old)} times"
    return source.replace(old, new)


def _lint_and_run(source, code, runner=None):
    with tempfile.TemporaryDirectory() as folder:
        path = write_project(folder, {"main.py": source}) / "main.py"
        return lint_file(path, select=[code]), (runner or _run)(path)


def _run(path):
    """From a real file, because tracing compilers read the source of the functions that they are given."""
    namespace, error, start = {"__name__": "__main__", "__file__": str(path)}, None, os.getcwd()
    program = compile(path.read_text(encoding="utf-8"), str(path), "exec")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        os.chdir(path.parent)
        try:
            exec(program, namespace)
        except Exception as raised:
            error = raised
        finally:
            os.chdir(start)
    return Run(namespace, error, [str(warning.message) for warning in caught])
