"""See what context does to words: their uses, their senses, and maps. Needs the `plot` extra."""

from bubs.explore.maps import plot, plot_similarity, write_page
from bubs.explore.static import Contextuality, StaticTable, contextuality, static_table
from bubs.explore.uses import Use, find_uses, nearest, sense_vectors, senses

__all__ = [
    "Contextuality",
    "StaticTable",
    "Use",
    "contextuality",
    "find_uses",
    "nearest",
    "plot",
    "plot_similarity",
    "sense_vectors",
    "senses",
    "static_table",
    "write_page",
]

# Pickles then name this module, and not the file that defines each.
for _name in __all__:
    globals()[_name].__module__ = __name__
