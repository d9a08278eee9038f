"""A first call does nothing that would make a fork by another thread hang."""

import sys

import pytest

from tests.support import STORED, run_python

TEXT = "Zoë Reed (zoe@example.org) went to Paris.\n\nShe paid €5."

# An import and a cached property take locks, and NumPy's products can start the threads of BLAS.
WATCHED = """import functools, sys, bubs
from bubs.models.parts import Linear

TEXT, STORED = sys.argv[1:]
taggers = {"ner": bubs.Tagger.load("bubs-ner")}
taggers["pos"] = bubs.Tagger.load("bubs-pos", compute_type="float32")
embedder = bubs.Embedder("bubs-en-small")
tag_together, to_json = bubs.tag_together, bubs.to_json

def watch(*calls):
    modules, kept = set(sys.modules), (functools.cached_property.__get__, Linear.__call__)
    functools.cached_property.__get__ = lambda self, *_: sys.exit(f"It computed {self.attrname}.")
    Linear.__call__ = lambda *_: sys.exit("It multiplied in NumPy.")
    for call in calls:
        call()
    functools.cached_property.__get__, Linear.__call__ = kept
    assert set(sys.modules) == modules, set(sys.modules) - modules

def watch_tagger(tagger):
    watch(
        lambda: to_json(tagger.tag(TEXT)),
        lambda: list(tagger.tag_texts([TEXT] * 80)),
        lambda: tagger.probabilities([TEXT.split()]),
    )

watch(lambda: list(tag_together(taggers, [TEXT])))
watch(lambda: embedder.embed_document(TEXT), lambda: embedder.embed_texts([TEXT]))
for tagger in taggers.values():
    watch_tagger(tagger)
for name in ("tagger-v1", "tagger-v2-pooled", "tagger-v2-byte-pairs"):
    watch_tagger(bubs.Tagger.load(f"{STORED}/{name}.npz"))
"""

FORKING = """import faulthandler, os, signal, sys, threading, time, bubs

faulthandler.dump_traceback_later(100, exit=True)
TEXT = sys.argv[1]
tagger = bubs.Tagger.load("bubs-ner", threads=2)
first_call = threading.Thread(target=tagger.tag, args=(TEXT,))
first_call.start()
children = []
for _ in range(8):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(0 if "Paris" in [span.text for span in tagger.tag(TEXT)] else 1)
    children.append(child)
    time.sleep(0.001)
first_call.join()
print([os.waitpid(child, 0)[1] for child in children])
"""


def test_it_imports_nothing_and_fills_no_cached_property():
    run_python("-c", WATCHED, TEXT, STORED)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forks_during_it_can_tag():
    assert run_python("-c", FORKING, TEXT).stdout.strip() == str([0] * 8)
