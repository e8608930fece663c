"""Keras 2 and 3, and the TensorFlow around them."""
