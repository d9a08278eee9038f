"""The manual, and the scripts that run its code and take its pictures."""
