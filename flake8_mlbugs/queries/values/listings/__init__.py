"""The order of directory listings and sets, and what depends on it."""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.listings.numbering import unstable_numberings
    from flake8_mlbugs.queries.values.listings.order import Listing
    from flake8_mlbugs.queries.values.listings.pairs import unsorted_pairs
