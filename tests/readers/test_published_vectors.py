"""Word vectors in the forms in which they are published."""

import gzip
import zipfile

import numpy as np
import pytest

import bubs

WORDS, TABLE = (
    ["</s>", "café", "New_York"],
    np.random.default_rng(0).normal(size=(3, 5)).astype("<f4"),
)
TEXT = "".join(
    f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, TABLE, strict=True)
).encode()


def binary(ending=b"\n"):
    rows = (
        word.encode() + b" " + row.tobytes() + ending
        for word, row in zip(WORDS, TABLE, strict=True)
    )
    return b"3 5\n" + b"".join(rows)


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "content",
    [binary(), binary(b""), TEXT, b"3 5\n" + TEXT],
    ids=["word2vec", "GoogleNews", "GloVe", "fastText"],
)
def test_each_layout_plain_gzipped_and_zipped(tmp_path, content):
    (tmp_path / "plain").write_bytes(content)
    (tmp_path / "a.gz").write_bytes(gzip.compress(content))
    several = zipped(tmp_path / "several.zip", small=b"a 1\n", large=content)
    for path in (
        tmp_path / "plain",
        tmp_path / "a.gz",
        zipped(tmp_path / "a.zip", only=content),
        several / "large",
    ):
        np.testing.assert_array_equal(bubs.read_word_vectors(path).look_up(WORDS), TABLE)


def test_what_is_no_table_says_what_to_give(tmp_path):
    (tmp_path / "cut.bin").write_bytes(binary()[:-9])
    (tmp_path / "model.bin").write_bytes(bytes.fromhex("ba164f2f0c000000"))
    for path, message in [
        ("glove", "downloads no word vectors.*nlp.stanford.edu"),
        (tmp_path / "cut.bin", "ends in row 3"),
        (tmp_path / "model.bin", r"the \.vec file"),
        (zipped(tmp_path / "a.zip", one=TEXT, two=TEXT), r"holds one, two\. Name one"),
    ]:
        with pytest.raises((bubs.BubsError, FileNotFoundError), match=message):
            bubs.read_word_vectors(path)
