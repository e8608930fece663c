"""The shapes that operations give, and the sizes that they refuse."""
