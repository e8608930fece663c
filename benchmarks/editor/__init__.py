"""The language server, measured through its protocol."""
