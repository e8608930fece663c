"""Takes tokens, keys and passwords out of code and configs before it is sent.

Only the detectors' `analyze_string` is called. The library's scans would also try each secret on its
service, and would obey `pragma: allowlist secret` comments.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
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
_SETTING = re.compile(r"""([\w.-]+)['"]?[ \t]*[:=][ \t]*""")
_CONFIG_SECRET = re.compile(r"(?i)credentials?|secrets|auth|authorization|pass|(?:wandb|comet|kaggle)_?key")
_NO_SECRET = re.compile(
    r"(?i)|null|none|~|true|false|\?\?\?|\$\{[\w.:/]+\}|[|>][+-]?\d?|[\[\]{}]+|\"{3}|'{3}"
)
_FLOW_VALUE = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\]|\{[^}]*\}|[^,}]*""")


class Redactor:
    """The secrets of one file. Redacting keeps the number of lines."""

    def __init__(self, source: str, *, is_config: bool = False) -> None:
        self._source = source
        self._places: list[tuple[int, int]] = []
        found = {word for body in _PRIVATE_KEY.findall(source) for word in _WORD.findall(body)}
        for start, end, secrets in _in_config(source) if is_config else _in_code(source):
            for secret in set(secrets):
                found.add(secret)
                pattern = re.compile(_whole(secret))
                self._places += [each.span() for each in pattern.finditer(source, start, end)]
        self._found = sorted(found, key=lambda each: (-len(each), each))

    def code(self) -> str:
        pieces, position = [], 0
        for start, end in sorted(self._places):
            if start >= position:
                pieces += [self._source[position:start], REDACTED]
            position = max(position, end)
        text = "".join([*pieces, self._source[position:]])
        for secret in self._found:
            if len(secret) >= _TELLING_LENGTH:
                text = text.replace(secret, REDACTED)
        return text

    def text(self, text: str) -> str:
        """For what may quote the file, such as a message. A short secret goes too, if it is in quotes."""
        for secret in self._found:
            if secret in text:
                is_telling = len(secret) >= _TELLING_LENGTH
                pattern = re.escape(secret) if is_telling else rf"""(?<=['"`]){re.escape(secret)}(?=['"`])"""
                text = re.sub(pattern, REDACTED, text)
        return text


def redacted_words(text: str) -> str:
    """For text that is no code: a path, a message, an objective."""
    for secret in sorted(set(_by_look(text)), key=lambda each: (-len(each), each)):
        text = re.sub(_whole(secret), REDACTED, text)
    return text


_Stretch = tuple[int, int, Iterable[str]]
"""Offsets, and the secrets between them."""


def _in_code(source: str) -> Iterator[_Stretch]:
    return ((start, end, _secrets(source, start, end)) for start, end in strings_and_comments(source))


def _in_config(source: str) -> Iterator[_Stretch]:
    """YAML, JSON or TOML, where a value needs no quotes and may go on over the lines below its key."""
    start, depth_of_key, closing = 0, None, ""
    for line in source.split("\n"):
        text, depth = line.strip(), len(line) - len(line.lstrip())
        secrets = [each for each in _by_look(line) if not _NO_SECRET.fullmatch(each)]
        is_below = depth_of_key is not None and (
            not text or depth > depth_of_key or (depth == depth_of_key and text.startswith("- "))
        )
        if closing or is_below:
            secrets += _values(text.removesuffix(closing).removeprefix("- "))
            closing = "" if closing in text else closing
        else:
            depth_of_key = None
            for setting in _SETTING.finditer(line):
                if _is_secret_key(setting[1]):
                    value = line[setting.end() :]
                    if line[: setting.start()].strip(" \t-#'\""):  # one of several on its line
                        value = next(_FLOW_VALUE.finditer(value))[0]
                    else:
                        depth_of_key = setting.start() if text.startswith("- ") else depth
                    closing = next((each for each in ('"""', "'''") if value.count(each) == 1), "")
                    secrets += _values(value)
        yield start, start + len(line), secrets
        start += len(line) + 1


def _is_secret_key(key: str) -> bool:
    name = key.rpartition(".")[2].replace("-", "_")
    return bool(_CONFIG_SECRET.fullmatch(name)) or _introduces_secret(f"{name} = ")


def _values(text: str) -> list[str]:
    """All of it but its punctuation. A comment may repeat the secret, so it goes too."""
    text = text.strip().removesuffix(",")
    return (
        []
        if _NO_SECRET.fullmatch(text.partition(" #")[0].strip())
        else list(filter(None, [text.strip("'\"")]))
    )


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
