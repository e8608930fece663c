"""A loopback server that speaks, or mis-speaks, the chat-completions protocol."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def remark(line, quote, message="the log can see zero", file="", **fields):
    fixed = {"topic": "numerical-stability", "severity": "warning", "suggestion": "clamp it", "evidence": []}
    return {"file": file, "line": line, "quote": quote, "message": message, **fixed, **fields}


def refutation(line="", quote="", file=""):
    """With no line, the remark stands."""
    return json.dumps(
        {"reason": "See there.", "refuted": bool(line), "file": file, "line": line, "quote": quote}
    )


def answer(*remarks, met=True, critique="Sound."):
    return json.dumps({"remarks": remarks, "critique": critique, "objective_met": met})


def completion(content, finish="stop", **fields):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content}}
    return 200, json.dumps({"model": "the-one-that-answered", "choices": [choice], **fields})


def failure(status, message="no"):
    return status, json.dumps({"error": {"message": message}})


class FakeModel(ThreadingHTTPServer):
    """Gives its `replies` in turn, the last for ever. One is (status, body), or a function of the handler.

    The requests that try to refute a remark are kept apart, in `challenges`, and get the `refutations`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = [completion(answer())]
        self.requests = []
        self.refutations = [completion(refutation())]
        self.challenges = []
        self.headers = []
        self.lock = threading.Lock()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def questions(self):
        return [request["messages"][1]["content"] for request in self.requests]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_challenge = request["messages"][1]["content"].startswith("## Claim")
        seen, replies = (
            (server.challenges, server.refutations) if is_challenge else (server.requests, server.replies)
        )
        with server.lock:
            seen.append(request)
            server.headers.append(self.headers)
            reply = replies[min(len(seen), len(replies)) - 1]
        with suppress(ConnectionError):
            if callable(reply):
                reply(self)
            else:
                self.give(reply)

    def give(self, reply):
        self.begin(reply[0], len(reply[1].encode()))
        self.wfile.write(reply[1].encode())

    def begin(self, status, length):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(length))
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass
