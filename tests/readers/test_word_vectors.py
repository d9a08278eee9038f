import gzip

import numpy as np
import pytest

import bubs
from bubs.models.word_vectors import read_word_vectors
from tests.support import tagged_text


@pytest.fixture
def read(tmp_path):
    def table_of(content, encoding=None):
        (tmp_path / "a.vec").write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_word_vectors(tmp_path / "a.vec", encoding)
        assert not found.table[-1].any()
        return {word: found.table[row].tolist() for word, row in found.rows.items()}

    return table_of


@pytest.mark.parametrize("header", ["", "2 2\n"])
@pytest.mark.parametrize(
    "word", [" ", "\t", "\xa0", "\u3000", "\x85", "\u2028", ". . .", "7", "nan"]
)
def test_any_string_can_be_a_word(read, header, word):
    rows = [f"{word} 0.5 1\n", "snow -2 4e0\n"]
    for order in (rows, rows[::-1]):
        assert read(header + "".join(order)) == {word: [0.5, 1], "snow": [-2, 4]}


@pytest.mark.parametrize(
    "content",
    [
        "2 2 \r\nsnö 1 2 \r\nice 3 4 \r\n",
        "\ufeffsnö\t1\t2\n\nice\t3 4\nsnö 5 6",
        "  snö  1 2\n  ice  3 4\n",
        "snö 1 2\nice 3 4".encode("utf-16"),
        gzip.compress("snö 1 2\nice 3 4".encode()),
    ],
    ids=range(5),
)
def test_each_form_gives_the_same_table(read, content):
    assert read(content) == {"snö": [1, 2], "ice": [3, 4]}


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "row",
    [
        b"a",
        b"a 1",
        b"1 2.0",
        b" 1.5 2",
        b"a 0.1 2 3",
        b"a 1 x",
        b"a nan 1",
        b"a 1e99 1",
        b"\xe9 1 2",
    ],
)
def test_a_broken_row_is_named_and_left_out(read, place, row):
    rows = ["snö 1 2".encode(), b"ice 3 4"]
    rows.insert(place, row)
    with pytest.warns(bubs.BubsWarning, match=f"line {place + 1} is left out") as caught:
        assert read(b"\n".join(rows)) == {"snö": [1, 2], "ice": [3, 4]}
    assert len(caught) == 1


def test_a_cut_download_is_reported(read):
    with pytest.warns(bubs.BubsWarning, match="ends after 1 of the 9 rows"):
        assert read("9 1\nsnow 1\n") == {"snow": [1]}


@pytest.mark.filterwarnings("ignore::bubs.errors.BubsWarning")
def test_another_kind_of_file_is_refused(read):
    binary = np.random.default_rng(0).normal(size=(300, 50)).astype("<f4").tobytes()
    for content in ("", "3 2\n", "Only prose.\n", binary, "снег 1 2\n".encode("cp1251") * 200):
        with pytest.raises(bubs.BubsError, match=r"a\.vec"):
            read(content)


def test_the_command_can_name_the_encoding(cli, pair_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.conll").write_text(tagged_text())
    (tmp_path / "a.vec").write_text("снег 1 2\n" * 101, "cp1251")
    arguments = (
        "train-tagger",
        "--model",
        pair_file,
        "--train",
        "a.conll",
        "--word-vectors",
        "a.vec",
    )
    message = cli(*arguments, "-o", "a.npz", fails=True).stderr
    assert "name it with --word-vectors-encoding." in message.splitlines()[-1]
    cli(*arguments, "-o", "a.npz", "--word-vectors-encoding", "cp1251", "--epochs", 1)
    assert read_word_vectors("a.vec", "cp1251").rows == {"снег": 0}
