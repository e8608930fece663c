"""One-line bugs, planted in real projects."""
