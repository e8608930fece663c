"""Runs the analysis and the rules on one file, and says what they found."""

from flake8_mlbugs.engine.checking import find_bugs, findings_of
from flake8_mlbugs.engine.running import analyse, room_to_run

__all__ = ["analyse", "find_bugs", "findings_of", "room_to_run"]
