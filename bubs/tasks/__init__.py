"""Whole jobs built on the engine and the layers."""
