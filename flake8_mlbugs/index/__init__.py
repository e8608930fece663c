"""What the project's syntax alone tells, worked out on demand and kept with each module's text."""
