"""What an expression may stand for, and where it was made."""
