import pytest

import bubs
from tests.support import SHARED, needs_shared


def read(tmp_path, text, **options):
    path = tmp_path / "data.conll"
    path.write_bytes(text.encode())
    return bubs.read_conll(path, **options)


def conllu(*rows):
    return "".join(f"{at}\t{form}\t_\t{tag}\tX\t_\t0\tdep\t_\t_\n" for at, form, tag in rows)


@pytest.mark.parametrize(
    "text",
    [
        "Go O\n# O\n\nRome B-LOC\n",
        "-DOCSTART- -X- O\r\n\r\nGo VB O\r\n#  SYM  O\r\n\r\n\r\nRome NNP B-LOC",
        "\ufeffGo\tO\n#\tO\n\t\nRome\tB-LOC \n",
        "# sent_id = 1\n# text = Go #\n1\tGo\tO\t-\t-\n2\t#\tO\t-\t-\n\n1\tRome\tB-LOC\t-\tx\n",
        "# text = Go\n"
        + conllu(("1-2", "Go#", "_"), (1, "Go", "O"), (2, "#", "O"), (2.1, "is", "O"))
        + "\n"
        + conllu((1, "Rome", "B-LOC")),
    ],
)
def test_all_layouts_give_the_same_sentences(tmp_path, text):
    assert read(tmp_path, text) == ([["Go", "#"], ["Rome"]], [["O", "O"], ["B-LOC"]])


def test_hashtags_and_numbers_may_open_a_file(tmp_path):
    assert read(tmp_path, "#go O\n1 O\n\n# O\n")[0] == [["#go", "1"], ["#"]]
    assert read(tmp_path, "1 CD O\ncat NN O\n") == ([["1", "cat"]], [["O", "O"]])


def test_columns_can_be_chosen(tmp_path):
    assert read(tmp_path, "Go VB O\n", tag_column=1)[1] == [["VB"]]
    with pytest.raises(ValueError, match="columns 0 to 2, but not 5"):
        read(tmp_path, "Go VB O\n", tag_column=5)


def test_a_ragged_line_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"data\.conll, line 4: .* has 1 column"):
        read(tmp_path, "a O\n\nb O\nc\n")


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "tag"),
    [
        ("ud_english_ewt/en_ewt-ud-test.conllu", 2077, "NOUN"),
        ("wnut17/wnut17train.conll", 3394, "B-person"),
        ("uner_english_pud/en_pud-ud-test.iob2", 1000, "B-LOC"),
        ("wikigold/wikigold.conll.txt", 1696, "I-MISC"),
    ],
)
def test_real_files(name, count, tag):
    sentences, tags = bubs.read_conll(SHARED / "corpora/eval" / name)
    assert len(sentences) == count
    assert any(tag in row for row in tags)


@pytest.mark.filterwarnings("ignore:.*is taken as a header")
@pytest.mark.parametrize(
    "content",
    [
        'Token\tNER_tag\nAnna\tB-PER\n","\tO\n""""\tO\n',
        '1 Anna NNP B-PER\n2 , , O\n3 " `` O\n',
    ],
)
def test_spreadsheets_and_numbered_columns(tmp_path, content):
    (tmp_path / "a").write_text(content)
    assert bubs.read_conll(tmp_path / "a") == ([["Anna", ",", '"']], [["B-PER", "O", "O"]])


def test_a_file_without_tags_is_refused(tmp_path):
    (tmp_path / "a").write_text("Anna,B-PER\nleft,O\n")
    with pytest.raises(bubs.BubsError, match="no column of tags"):
        bubs.read_conll(tmp_path / "a")
