"""A whole vocabulary as four maps: in a bubs model, and in BERT's input table. Neither needs torch.

pip install safetensors; python examples/vocabulary.py [MODEL] [HOW MANY WORDS]
"""

import sys
from itertools import product
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import safe_open

import bubs
from bubs import explore

BERT = "google-bert/bert-base-uncased"  # A download of 440 MB.

embedder = bubs.Embedder(sys.argv[1] if len(sys.argv) > 1 else "bubs-en")
count = int(sys.argv[2]) if len(sys.argv) > 2 else None

pieces = Path(hf_hub_download(BERT, "vocab.txt")).read_text("utf-8").splitlines()
with safe_open(hf_hub_download(BERT, "model.safetensors"), "numpy") as file:
    table = file.get_tensor("bert.embeddings.word_embeddings.weight")

# Whole words only, without BERT's suffixes and its reserved entries.
rows = [row for row, piece in enumerate(pieces) if piece.isascii() and piece.isalnum()][:count]
words = [pieces[row] for row in rows]
tables = {"bubs": explore.static_table(words, embedder).vectors, "bert": table[rows]}

for name, dimensions, has_colour in product(tables, (2, 3), (False, True)):
    title = f"{len(words):,} words in {name}"
    figure = explore.plot(
        tables[name], hover=words, dimensions=dimensions, color_by_component=has_colour, title=title
    )
    page = f"vocabulary-{name}-{dimensions}d{'-colour' if has_colour else ''}.html"
    explore.write_page(figure, page)
    print(f"{page}: {tables[name].shape}")
