"""What `bubs.text` does in Python, in stock TensorFlow operations."""
