"""Inference without Keras."""
