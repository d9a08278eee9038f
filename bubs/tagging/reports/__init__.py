"""Scores, errors and pages: what tagging and evaluating write out."""
