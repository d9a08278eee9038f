"""The kinds of teacher. This is the only folder that imports torch, and only when it is used."""
