"""bubs 0.1.0's import path for its alphabet."""

from bubs.text.codes import common_alphabet

CHAR_TO_INT: dict[str, int] = common_alphabet().as_dict()
