"""The recipe of bubs-en-small, bubs-ner and bubs-pos. `python -m weights.small --help` runs it."""
