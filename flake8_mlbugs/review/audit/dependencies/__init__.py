"""What a project says that it depends on, whatever the tool."""
