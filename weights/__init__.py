"""The models that are installed with bubs."""
