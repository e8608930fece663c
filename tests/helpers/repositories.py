"""Throw-away git repositories."""

import subprocess

from helpers.projects import write_project

_SETTINGS = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=no")


def git(root, *arguments, check=True, **options):
    command = ["git", *_SETTINGS, *map(str, arguments)]
    return subprocess.run(command, cwd=root, check=check, capture_output=True, text=True, **options)


def edit(root, files):
    """Write {relative path: source}; None deletes the file."""
    write_project(root, {name: text for name, text in files.items() if text is not None})
    for name in (name for name, text in files.items() if text is None):
        (root / name).unlink(missing_ok=True)
    return root


def committed(root, files):
    """The same, and commit everything."""
    edit(root, files)
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "--allow-empty", "-m", "Edit"]):
        git(root, *arguments)
    return root
