"""Fuzz one of bubs's parsers, or its C entry points, with atheris. `make fuzz` runs them all.

python tests/fuzz.py TARGET WORK_FOLDER [libFuzzer's flags]

Any input must give a result or an error of bubs's own. A zip's checksums would stop every
mutation at the door, so for `pickle`, `tagger`, `classifier`, `header` and `pieces` one member is
mutated and zipped anew.
"""

import io
import sys
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris
import numpy as np

# Each name is imported here, since bubs would otherwise load it later, with no coverage.
with atheris.instrument_imports(include=["bubs"]):
    from bubs import BubsError, Embedder, Tagger, read_conll, read_word_vectors
    from bubs.engine import _native
    from bubs.models.flair.classifier import read_flair_classifier
    from bubs.models.limits import reading_model
    from bubs.readers.documents import Documents

DATA = Path(__file__).resolve().parent.parent / "tests/data"
FLAIR_MODELS = sorted(DATA.glob("flair/*-lm-*.pt"))
FLAIR_TAGGERS = sorted(DATA.glob("flair/**/*-tagger-*.pt"))
FLAIR_CLASSIFIERS = sorted(DATA.glob("flair/**/*-classifier-*.pt"))
STORED = [DATA / "stored/language-model-v1.npz", *sorted(DATA.glob("stored/tagger-*.npz"))]
TEXTS = [
    b"-DOCSTART- O\n\nAnna I-PER\nleft O\n# O\n\nOslo B-LOC\n",
    b"# text = Go.\n1-2\tGo." + b"\t_" * 8 + b"\n1\tGo\tgo\tVERB" + b"\t_" * 6 + b"\n",
    b'Title\nid;text\n1;"a ""b""\nc"\n2;caf\xe9\n',
    '{"text": "caf\u00e9", "id": 1}\n"plain"\n'.encode("utf-16"),
    b"2 2\nthe 0.5 1e-3\ncat 1 2\n",
]


def use_model(path: Path) -> None:
    with suppress(BubsError):
        Embedder(path, threads=1).embed_tokens([["a", "b"]])


def use_tagger(path: Path) -> None:
    with suppress(BubsError):
        Tagger.load(path, threads=1).tag("a b")


def use_classifier(path: Path) -> None:
    use_model(path)
    with suppress(BubsError), reading_model(path):
        read_flair_classifier(path, "fuzzed")


def use_either(path: Path) -> None:
    use_model(path)
    use_tagger(path)


def use_text(path: Path) -> None:
    for read in (read_conll, read_word_vectors):
        with suppress(BubsError):
            read(path)
    for kind in ("csv", "jsonl"):
        with suppress(BubsError):
            list(Documents([path], format=kind))


def use_kernels(path: Path) -> None:
    """Call the native entry points with arrays that are nearly, and sometimes wholly, valid."""
    given = atheris.FuzzedDataProvider(path.read_bytes())
    number: Callable[[int, int], int] = given.ConsumeIntInRange

    def nearly(value: int) -> int:
        return value if number(0, 40) < 40 else value + number(-2, 2) * 2 ** number(0, 60)

    def floats(rows: int, width: int) -> Any:
        size = max(0, min(nearly(rows * width), 10**5))
        return np.resize(np.array([given.ConsumeFloat() for _ in range(3)], np.float32), size)

    units, widths = number(1, 70), [number(0, 15) for _ in range(number(0, 3))]
    starts = np.cumsum([1, *widths]).tolist()
    parents = [number(0, starts[i] - 1) for i, width in enumerate(widths) for _ in range(width)]
    addend_rows = [number(0, 2) for _ in parents]
    indices: list[Any] = [
        np.array(list(map(nearly, each)), np.int64) for each in (starts, parents, addend_rows)
    ]
    with suppress(ValueError):
        matrix = _native.pack(number(-1, 3), number(-1, 3), nearly(units), floats(units, 4 * units))
        arrays = floats(3, 4 * units), floats(starts[-1], units), floats(starts[-1], units)
        _native.advance(matrix, *[*indices, *arrays])
    tokens, tags = sum(widths), number(0, 9)
    with suppress(ValueError):
        right = floats(units, tags).reshape(units, -1)
        operand = _native.pack_right(number(-1, 3), number(-1, 3), right)
        left, sums = (np.zeros((tokens, width), np.float32) for width in (units, tags))
        _native.multiply_packed(left, operand, sums, nearly(0), nearly(tokens))
    with suppress(ValueError):
        lengths = np.array(list(map(nearly, widths)), np.int64)
        crf = floats(1, tags), floats(tags, tags), floats(1, tags)
        scores, best = floats(tokens, tags), floats(tokens, tags)
        _native.viterbi(lengths, *crf, scores, best, np.zeros(tokens, np.int64))


class Members:
    """Inputs whose first byte chooses an archive, and whose rest replaces one of its members."""

    def __init__(self, paths: list[Path], suffix: str) -> None:
        self.archives = [zipfile.ZipFile(path) for path in paths if zipfile.is_zipfile(path)]
        self.names = [next(n for n in a.namelist() if n.endswith(suffix)) for a in self.archives]
        self.seeds = [bytes([i]) + self.archives[i].read(n) for i, n in enumerate(self.names)]

    def file_of(self, data: bytes) -> bytes:
        index, result = sum(data[:1]) % len(self.archives), io.BytesIO()
        with zipfile.ZipFile(result, "w") as archive:
            for name in self.archives[index].namelist():
                is_mutated = name == self.names[index]
                archive.writestr(name, data[1:] if is_mutated else self.archives[index].read(name))
        return result.getvalue()


TARGETS: dict[str, tuple[Callable[[Path], None], Members | list[bytes]]] = {
    "pickle": (use_model, Members(FLAIR_MODELS, "data.pkl")),
    "tagger": (use_tagger, Members(FLAIR_TAGGERS, "data.pkl")),
    "classifier": (use_classifier, Members(FLAIR_CLASSIFIERS, "data.pkl")),
    "pieces": (use_tagger, Members([DATA / "stored/tagger-v2-byte-pairs.npz"], "pieces0.npy")),
    "header": (use_either, Members(STORED, "header.npy")),
    "container": (use_either, [path.read_bytes() for path in FLAIR_MODELS + STORED]),
    "text": (use_text, TEXTS),
    "kernels": (use_kernels, [bytes(range(256))]),
}


def main(target: str, work: str, *flags: str) -> None:
    use, inputs = TARGETS[target]
    corpus, path = Path(work, target), Path(work, f"{target}.input")
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(inputs.seeds if isinstance(inputs, Members) else inputs):
        (corpus / f"seed-{index}").write_bytes(seed)

    def run(data: bytes) -> None:
        path.write_bytes(inputs.file_of(data) if isinstance(inputs, Members) else data)
        with warnings.catch_warnings(action="ignore"):
            use(path)

    limits = ["-timeout=20", "-rss_limit_mb=2048", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
