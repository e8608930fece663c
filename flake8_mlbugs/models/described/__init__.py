"""Models that are given as data: the rows of a project, of an installed package, and shipped ones."""
