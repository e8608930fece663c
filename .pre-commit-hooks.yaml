- id: mlbugs
  name: mlbugs
  description: Find machine-learning bugs in scripts and notebooks.
  entry: mlbugs check --force-exclude --affected
  language: python
  types_or: [python, jupyter, yaml, toml, json]
  # pre-commit names no file that a commit deletes, so the command asks git.
  always_run: true
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
