"""What names suggest. Whatever rests on this is a guess."""

from flake8_mlbugs.domain import hints
