"""Paths: guards, the flow graph of events, and the state that forks and joins."""
