"""astroid's two questions, asked of the disk. All tests share one workspace, as an editor's checks do."""

from flake8_mlbugs.source import reexports
from flake8_mlbugs.source.snapshot import Snapshot
from flake8_mlbugs.source.workspace import Workspace

_WORKSPACE = Workspace()


def find_definition(path, name, roots):
    return reexports.find_definition(Snapshot(_WORKSPACE), path, name, roots)


def star_names(path, roots):
    return reexports.star_names(Snapshot(_WORKSPACE), path, roots)
