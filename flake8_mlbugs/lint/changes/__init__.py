"""Checks that start from a change: the files that it affects, and the findings that it brought."""
