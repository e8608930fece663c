"""The shapes that the analysis gives a program's assignments."""

import os
import tempfile

from flake8_mlbugs.inspection.shape_listing import list_shapes
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings


def listing_of(source, traces=()):
    session = Session(settings=Settings(raise_errors=True))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "main.py")
        return list_shapes(session.project(source, path), path, session, traces)
