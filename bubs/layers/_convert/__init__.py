"""Trained weights as Keras layers, and back."""
