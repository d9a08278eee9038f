"""Annotations in: an adapter for each tool, and the reader that chooses among them."""
