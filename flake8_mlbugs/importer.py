"""A shorter way to the tool's own modules. The general one takes a tenth of the time for one script."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType

_HEADER_SIZE = 16


def install() -> None:
    """For a short-lived process. Whatever is unusual is left to Python's own importer."""
    if _Finder not in sys.meta_path and not sys.flags.optimize and not sys.pycache_prefix:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not path or not name.startswith("flake8_mlbugs."):
            return None
        folder, stem = path[0], name.rpartition(".")[2]
        if f"{stem}.py" not in _plain_files(folder):
            return None
        loader = _Loader(name, f"{folder}{os.sep}{stem}.py")
        spec = ModuleSpec(name, loader, origin=loader.path)
        spec.has_location = True
        spec.cached = loader.cached = os.sep.join(
            (folder, "__pycache__", f"{stem}.{sys.implementation.cache_tag}.pyc")
        )
        return spec


class _Loader(SourceFileLoader):
    cached: str

    def get_code(self, fullname: str) -> CodeType | None:
        """From the bytecode, if that bears the time and size of the source as in PEP 552."""
        try:
            source = os.stat(self.path)
            with open(self.cached, "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            return super().get_code(fullname)
        stamp = (int(source.st_mtime) & 0xFFFFFFFF).to_bytes(4, "little") + source.st_size.to_bytes(
            4, "little"
        )
        if data[:_HEADER_SIZE] == MAGIC_NUMBER + bytes(4) + stamp:
            code: CodeType = marshal.loads(memoryview(data)[_HEADER_SIZE:])
            if code.co_filename == self.path:
                return code
        return super().get_code(fullname)


@cache
def _plain_files(folder: str) -> frozenset[str]:
    """Empty for an archive, or a folder with compiled modules."""
    try:
        names = os.listdir(folder)
    except OSError:
        return frozenset()
    return frozenset() if any(each.endswith((".so", ".pyd")) for each in names) else frozenset(names)
