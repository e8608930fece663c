"""scikit-learn, and the libraries that follow its conventions."""
