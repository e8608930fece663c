"""Code that is chosen by name at run time: one of a known set, each under the guard that it was chosen."""
