"""An editor for the tests of `mlbugs server`. Each method returns once the server has caught up."""

import re

from benchmarks.editor.client import Client, span


def applied(text, edits):
    """Independent of the server's own conversions: UTF-16, with lines that end as the protocol says."""
    lines = [each.encode("utf-16-le") for each in re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)]

    def offset(position):
        return sum(map(len, lines[: position["line"]])) + 2 * position["character"]

    data = b"".join(lines)
    for edit in sorted(edits, key=lambda each: -offset(each["range"]["start"])):
        start, end = offset(edit["range"]["start"]), offset(edit["range"]["end"])
        data = data[:start] + edit["newText"].encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


def position_of(text, word):
    """Where `word` first starts; after `|`, if it has one."""
    before = text[: text.index(word.replace("|", "")) + max(word.find("|"), 0)]
    return {"line": before.count("\n"), "character": len(before.rpartition("\n")[2].encode("utf-16-le")) // 2}


class Editor(Client):
    def start_over(self):
        for uri in list(self.versions):
            self.close(uri)
        self.settle()
        self.heard.clear()

    def show(self, path, text=None):
        self.open(path.as_uri(), path.read_text(encoding="utf-8") if text is None else text)
        return path.as_uri()

    def findings(self, uri):
        self.settle()
        return self.diagnostics[uri]

    def marks(self, uri):
        """The code and the row, from 1, of each finding."""
        return [(each.get("code"), each["range"]["start"]["line"] + 1) for each in self.findings(uri)]

    def said(self, method):
        self.settle()
        return [each.get("params") for each in self.heard if each["method"] == method]

    def write(self, path, text):
        path.write_text(text)
        self.notify("workspace/didChangeWatchedFiles", changes=[{"uri": path.as_uri(), "type": 2}])

    def configure(self, **settings):
        self.notify("workspace/didChangeConfiguration", settings={"mlbugs": settings})

    def actions(self, uri, row=1, only=None):
        context = {"diagnostics": []} | ({"only": [only]} if only else {})
        where = {"textDocument": {"uri": uri}, "range": span(row - 1, 0, row - 1, 0)}
        found = self.request("textDocument/codeAction", **where, context=context)
        return {each["title"]: each for each in found}

    def hints(self, uri):
        found = self.request("textDocument/inlayHint", textDocument={"uri": uri}, range=span(0, 0, 999, 0))
        return [
            (each["position"]["line"] + 1, each["position"]["character"], each["label"]) for each in found
        ]

    def hover(self, uri, position):
        found = self.request("textDocument/hover", textDocument={"uri": uri}, position=position)
        return found and found["contents"]["value"]


def edited_by(action, texts):
    """`texts`, by address, after an action."""
    changes = {each["textDocument"]["uri"]: each["edits"] for each in action["edit"]["documentChanges"]}
    assert changes.keys() <= texts.keys()
    return {uri: applied(text, changes.get(uri, [])) for uri, text in texts.items()}
