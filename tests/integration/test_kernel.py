"""The IPython extension on a real kernel, and in a real terminal session."""

import subprocess
import sys

import pytest
from helpers.command import LOOP, SET_UP
from jupyter_client.manager import KernelManager

# The cells really run, on a stand-in for PyTorch.
STAND_IN = "import sys, unittest.mock\nsys.modules['torch'] = unittest.mock.MagicMock()\nbatches = [(1, 2)]"
TRAINING = LOOP + "print('trained')"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a cell as JupyterLab does, and gives its outputs."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"))
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager.start_kernel(cwd=str(tmp_path))
    client = manager.client()
    client.start_channels()

    def run(code, cell_id, *, silent=False):
        content = {"code": code, "silent": silent, "store_history": not silent, "stop_on_error": False}
        request = client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        client.shell_channel.send(request)
        outputs = []
        while True:
            message = client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["content"].get("execution_state") == "idle":
                return outputs
            if message["msg_type"] in ("display_data", "stream", "error"):
                outputs.append(message["content"])

    try:
        client.wait_for_ready(timeout=120)
        run(STAND_IN, "", silent=True)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_the_warning_comes_once_and_before_the_cell_runs(run):
    assert run("%load_ext flake8_mlbugs", "load") == run(SET_UP, "set-up") == []
    warning, *printed = run(TRAINING, "loop")
    assert "MLB001" in warning["data"]["text/html"]
    assert "In[3] line 4: optimizer.step()" in warning["data"]["text/plain"]
    assert "".join(each["text"] for each in printed) == "trained\n"
    assert all("text" in each for each in run(TRAINING, "loop"))
    assert [each["ename"] for each in run("1 / 0", "fails")] == ["ZeroDivisionError"]
    assert run("import asyncio\nawait asyncio.sleep(0)", "loop") == []
    assert "no problems" in run("%mlbugs", "list")[0]["data"]["text/plain"]


def test_a_terminal_gets_text(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    command = [sys.executable, "-m", "IPython", "--simple-prompt", "--ext=flake8_mlbugs"]
    typed = f"{STAND_IN}\n{SET_UP}{LOOP}\nprint('trained')\n"
    done = subprocess.run(command, input=typed, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout.count("mlbugs error: MLB001") == 1
    assert "<div" not in done.stdout and "Traceback" not in done.stdout + done.stderr
