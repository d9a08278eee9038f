"""Flair's files. Nothing outside this folder knows their keys or torch's containers."""
