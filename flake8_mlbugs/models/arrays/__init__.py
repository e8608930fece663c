"""Operations that PyTorch, NumPy, JAX and TensorFlow share."""
