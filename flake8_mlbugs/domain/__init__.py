"""The ML vocabulary that library models speak and rules listen for."""
