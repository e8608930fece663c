"""The operations that Python itself or the interpreter makes. `domain.ops` adds those of ML.

A library call that is no neutral operation has its dotted name, or ".method", as its operation.
"""

from typing import NewType

Op = NewType("Op", str)
"""A plain string at run time: an Enum is too slow for the interpreter's hot paths."""

# Arithmetic
ADD = Op("add")
SUB = Op("sub")
MUL = Op("mul")
DIV = Op("div")
FLOORDIV = Op("floordiv")
MOD = Op("mod")
POW = Op("pow")
MATMUL = Op("matmul")
NEG = Op("neg")
LSHIFT = Op("lshift")
RSHIFT = Op("rshift")
BITAND = Op("bitand")
BITOR = Op("bitor")
BITXOR = Op("bitxor")
INVERT = Op("invert")

# Tests
EQ = Op("eq")
NE = Op("ne")
LT = Op("lt")
LE = Op("le")
GT = Op("gt")
GE = Op("ge")
IS = Op("is")
IS_NOT = Op("is_not")
IN = Op("in")
NOT_IN = Op("not_in")
AND = Op("and")
OR = Op("or")
NOT = Op("not")
ASSERT = Op("assert")

# Built-in functions
BOOL = Op("bool")
LEN = Op("len")
ISINSTANCE = Op("isinstance")
HASATTR = Op("hasattr")
VARS = Op("vars")
FORMAT = Op("format")
"""Text built by an f-string, `%` or `format`."""

# Containers
LIST = Op("list")
DICT = Op("dict")
COMPREHENSION = Op("comprehension")
GENERATOR = Op("generator")
SLICE = Op("slice")
GETITEM = Op("getitem")
SETITEM = Op("setitem")
DELITEM = Op("delitem")
ELEMENT = Op("element")
"""One item of an iterable, as a loop gets it."""
UNPACK = Op("unpack")
"""One target of `a, b = value`. Its arguments are the value, then the position."""

# Objects and calls
ATTRIBUTE = Op("attribute")
SETATTR = Op("setattr")
INSTANCE = Op("instance")
"""The making of an instance of one of the project's classes."""
INIT = Op("__init__")
"""The library's part of a constructor."""
CALL = Op("call")
"""A call of something that is not known by name."""
UNNAMED = Op("")
"""A call whose callee has not been looked at yet."""

# Values that stand for several
EITHER = Op("either")
"""One of the arguments, depending on the branch taken."""
CARRIED = Op("carried")
"""What a variable holds after some earlier iteration of a loop."""
UNSTABLE = Op("unstable")
"""A value that code elsewhere may have replaced."""
