"""Takes tokens, keys and passwords out of code before it is sent.

Only the detectors' `analyze_string` is called. The library's scans would also try each secret on its
service, and would obey `pragma: allowlist secret` comments.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.keyword import KeywordDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector

from flake8_mlbugs.files.lexing import strings_and_comments

REDACTED = "[redacted]"
_TELLING_LENGTH = 12
"""A shorter secret, such as "admin", may be a plain word elsewhere, so it goes only where it was found."""
_NAME_REACH = 80
_WORD = re.compile(r"[\w+/=-]+", re.ASCII)
_RANDOM_RUNS = (
    (re.compile(r"[0-9a-fA-F]{32,}"), HexHighEntropyString(limit=2.5)),
    (re.compile(r"[0-9a-zA-Z]{24,}"), Base64HighEntropyString(limit=4.0)),
    (re.compile(r"[\w+/=-]{32,}", re.ASCII), Base64HighEntropyString(limit=4.5)),
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END |\Z)", re.DOTALL)
# What the library lacks: the services of ML work, and secrets that are part of a longer text.
_FORMATS = tuple(
    re.compile(each, re.ASCII)
    for each in (
        r"\b((?:hf_|api_org_|gsk_|r8_|KGAT_|dapi)[0-9A-Za-z]{30,})",
        r"\b((?:wandb_v1_|sk-|xai-|nvapi-|AIza|ya29\.|glpat-|github_pat_|gh[pousr]_|pypi-)[\w-]{20,})",
        r"://[^\s:/'\"]*:(?!\{\w+\}@)([^\s/'\"]+)@",
        r"://([\w-]{16,})@",
        r"\b(?:Bearer|Basic|Token) +(?=[a-zA-Z]*[0-9_=-])([\w.~+/=-]{8,})",
        r"(?i)(?:token|[_?&-]key|apikey|secret|passw(?:or)?d|pwd|\bsig|signature)=([^\s&;'\"{$][^\s&;'\"]*)",
        r"(?i)--(?:token|password|api-key) +([^\s'\"{$-][^\s'\"]*)",
        r"(?i)(?:passw(?:or)?d|api[ _]key|secret)(?:: *| += +)([^\s'\"{]{4,})(?=\s*$)",
    )
)
_NAMED = re.compile(
    r"""(?x)(\w+)(?:
        ['"]?\]?\s*(?::[\w\ |\[\]]*)?[=:]=?\s*\(?   # name = , name: str = , ["name"] = , "name":
        | ['"]\s*,(?:[^()]*\bdefault\s*=)?          # getenv("NAME", , add_argument("--name", default=
    )\s*[rbuRBU]?\Z"""
)
_LOGIN = re.compile(r"(?:\blogin\(\s*(?:key\s*=)?|(?:\bauth\s*=\s*|Auth|\blogin)\([^(),]+,)\s*\Z")
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+_KEY|(?i:\w*access_?key\w*|passphrase)")
_NLP_TOKEN = re.compile(
    r"(?i)tokeni[sz]|tokens|token_(?:id|type|pattern)|(?:pad|[bes]os|unk|sep|cls|mask)_token"
)


class Redactor:
    """The secrets of one file. Redacting keeps the number of lines."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._places: list[tuple[int, int]] = []
        found = {word for body in _PRIVATE_KEY.findall(source) for word in _WORD.findall(body)}
        for start, end in strings_and_comments(source):
            for secret in set(_secrets(source, start, end)):
                found.add(secret)
                pattern = re.compile(_whole(secret))
                self._places += [each.span() for each in pattern.finditer(source, start, end)]
        self._telling = sorted(
            (each for each in found if len(each) >= _TELLING_LENGTH), key=len, reverse=True
        )

    def code(self) -> str:
        pieces, position = [], 0
        for start, end in sorted(self._places):
            if start >= position:
                pieces += [self._source[position:start], REDACTED]
            position = max(position, end)
        return self.text("".join([*pieces, self._source[position:]]))

    def text(self, text: str) -> str:
        """For what may quote the code, such as a finding's message."""
        for secret in self._telling:
            text = text.replace(secret, REDACTED)
        return text


def _whole(secret: str) -> str:
    return re.escape(secret) if len(secret) >= _TELLING_LENGTH else rf"(?<!\w){re.escape(secret)}(?!\w)"


def _secrets(source: str, start: int, end: int) -> Iterator[str]:
    """In the string or comment between the offsets."""
    literal = source[start:end]
    before = source[max(start - _NAME_REACH, 0) : start]
    is_docstring = literal.startswith(('"""', "'''")) and re.search(r":\s*\n\s*r?\Z", before)
    if literal[0] != "#" and not is_docstring and _introduces_secret(before):
        yield from filter(None, map(str.strip, literal.strip(literal[0]).split("\n")))
    for line in literal.split("\n"):
        yield from _by_look(line)
        # Code that is commented out, and JSON in a string.
        for quoted in re.finditer(r"""(?=(['"])([^'"]+)\1)""", line):
            if _introduces_secret(line[max(quoted.start() - _NAME_REACH, 0) : quoted.start()]):
                yield quoted[2]


def _introduces_secret(before: str) -> bool:
    if _LOGIN.search(before):
        return True
    named = _NAMED.search(before)
    if not named or _NLP_TOKEN.search(named[1]):
        return False
    if before.rstrip().endswith(",") and not named[1].isupper():  # one of a list of words
        return False
    return bool(_KEY_VARIABLE.fullmatch(named[1])) or any(
        KeywordDetector().analyze_string(f'{named[1]} = "x"')
    )


def _by_look(line: str) -> Iterator[str]:
    for pattern in _FORMATS:
        yield from pattern.findall(line)
    for pattern, detector in _RANDOM_RUNS:
        for run in pattern.findall(line):
            if detector.calculate_shannon_entropy(run) > detector.entropy_limit:
                yield run
    for service in _service_detectors():
        # Some give only a group of their pattern, such as "ghp".
        yield from (each for each in service.analyze_string(line) if len(each) >= _TELLING_LENGTH)


@cache
def _service_detectors() -> list[RegexBasedDetector]:
    """The one for private keys works on files, not on text."""
    kinds = get_mapping_from_secret_type_to_class().values()
    return [
        kind() for kind in kinds if issubclass(kind, RegexBasedDetector) and kind is not PrivateKeyDetector
    ]
