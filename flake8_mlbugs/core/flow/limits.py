"""Every limit on how far a run is followed. They count steps, not seconds, so results repeat.

A step is one statement or one library call. Where a limit is met, the run gets an `Unseen` that names it.
"""

DEPTH = 40
"""Nested calls into the project, and nested callbacks or containers of layers."""
RUN_STEPS = 60_000
"""For a module's body, and for a function that nothing calls and that may train or evaluate."""
DETAIL_STEPS = 1_000
"""Past these, other files' code that does not train or evaluate is gone through only a few times."""
SIDE_STEPS = 300
"""For any other function that nothing calls, and for what binds one name of a class or another module."""
FILE_STEPS = 300_000
"""Past these, every further run of the file gets SIDE_STEPS."""
REPEATS = 3
"""How many side runs go through one function, and how often one function may be on the stack."""
ALTERNATIVES = 64
"""The objects, such as candidate models, that one value may stand for."""
CANDIDATES = 12
"""The entries of a registry or module that are tried for a name which no code or config gives."""
OUTLOOK = 120
"""How many functions and classes are read, nearest first, to tell what some code may come to do."""
CHAIN = 150
"""How many operations a query goes back through from one value."""
LOOKS = 1_000_000
"""How many events, calls and conditions one rule may look at in one file."""
STAR_IMPORTS = 200
"""How many `import *` statements are searched for one checked file."""
SCRIPTS = 3
"""How many other scripts are run to learn what a file holds that the checked one reads."""
