"""The fixes that rules offer. Each gives None unless its conditions are known to hold.

A fix is `safe` if it changes no result. Each has a case in `proofs/test_fixes.py`, which runs it.
"""
