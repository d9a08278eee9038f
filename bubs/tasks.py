"""The module names that older pickles give for taggers, scores, recipes and vectors."""

import sys
from importlib import import_module

for _old, _new in {
    "corpus_runs": "corpus",
    "corpus_runs.vectors": "corpus.vectors",
    "tagging": "tagging",
    "tagging.data": "tagging.reports.evaluation",
    "tagging.tagger": "tagging.tagger",
    "training": "pretraining",
    "training.recipe": "pretraining.recipe",
}.items():
    sys.modules[f"{__name__}.{_old}"] = import_module(f"bubs.{_new}")
