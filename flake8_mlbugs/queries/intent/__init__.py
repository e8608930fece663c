"""What names suggest. Whatever rests on this is a guess."""

from flake8_mlbugs.domain import hints
from flake8_mlbugs.queries.intent.spellings import names_any, speaks_of, vocabulary
