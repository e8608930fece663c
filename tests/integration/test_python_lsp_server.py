"""python-lsp-server, set up as docs/editors.md says, shows a finding in an unsaved buffer."""

import queue
import subprocess
import sys
import threading

from helpers import write_project
from helpers.command import SOFTMAX_PROJECT, check_json
from pylsp_jsonrpc.streams import JsonRpcStreamReader, JsonRpcStreamWriter

SETTINGS = {"pylsp": {"configurationSources": ["flake8"], "plugins": {"flake8": {"enabled": True}}}}


def diagnostics_of(path, text):
    server = subprocess.Popen([sys.executable, "-m", "pylsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    messages, writer = queue.Queue(), JsonRpcStreamWriter(server.stdin)
    threading.Thread(
        target=JsonRpcStreamReader(server.stdout).listen, args=[messages.put], daemon=True
    ).start()

    def send(method, params, **fields):
        writer.write({"jsonrpc": "2.0", "method": method, "params": params, **fields})

    def receive(key, value):
        return next(one for one in iter(lambda: messages.get(timeout=60), None) if one.get(key) == value)

    try:
        send("initialize", {"rootUri": path.parent.as_uri(), "capabilities": {}}, id=1)
        receive("id", 1)
        send("workspace/didChangeConfiguration", {"settings": SETTINGS})
        send("textDocument/didOpen", {"textDocument": {"uri": path.as_uri(), "version": 1, "text": text}})
        return receive("method", "textDocument/publishDiagnostics")["params"]["diagnostics"]
    finally:
        server.kill()
        server.wait()


def test_a_finding_across_files_is_shown_at_its_place(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")
    root = write_project(tmp_path, SOFTMAX_PROJECT)
    [saved] = check_json(cwd=root)
    unsaved = "\n\n" + (root / "train.py").read_text()
    [shown] = [one for one in diagnostics_of(root / "train.py", unsaved) if one.get("code") == "MLB020"]
    where = saved["location"]
    assert shown["range"]["start"] == {"line": where["row"] - 1 + 2, "character": where["column"] - 1}
    assert shown["message"] == f"MLB020 {saved['message']}"
