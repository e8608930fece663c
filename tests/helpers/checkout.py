"""A committed copy of this checkout, for tools that install from git."""

import shutil
import subprocess

from helpers.fixtures import REPOSITORY


def snapshot(target):
    unshipped = shutil.ignore_patterns(
        ".git", ".venv*", ".*cache", ".hypothesis", "__pycache__", "node_modules"
    )
    shutil.copytree(REPOSITORY, target, ignore=unshipped)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=no"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        subprocess.run([*git, *arguments], cwd=target, check=True, capture_output=True)
    return target
