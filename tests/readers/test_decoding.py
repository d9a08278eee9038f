import bz2
import gzip
import json
import lzma

import chardet
import pytest

import bubs
from bubs.readers.decoding import read_lines
from bubs.readers.documents import Documents


@pytest.fixture
def read(tmp_path):
    def text_of(content, encoding=None, name="a.txt"):
        (tmp_path / name).write_bytes(content)
        return "".join(line for _, line in read_lines(tmp_path / name, encoding))

    return text_of


@pytest.mark.parametrize("letter", "äłαЯ→寿😀")
@pytest.mark.parametrize("bad", range(4))
@pytest.mark.parametrize("is_alone", [False, True])
def test_one_bad_byte_is_blamed_on_its_line(read, letter, bad, is_alone):
    lines = [f"A {letter} here.".encode()] * 4
    lines[bad] = lines[bad] * (not is_alone) + b" caf\xe9"
    with pytest.raises(bubs.BubsError, match=rf"a\.txt, line {bad + 1}: .*`encoding=`"):
        read(b"\n".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "ÅÄÖ",
        "café\nJOSÉ’S\nZoë",
        "“Hi” – there…\n€5, £3, ½ m²",
        "«\xa0café\xa0» “voilà…” ÉTÉ À PARIS",
        "It was a cliché—“so what”\n5 Å–10 Å\n«Ñ»",
        "„Spaß“ und\nÄrger, weiß…",
        "Þú ert góður, þó þú sért á þýðingu",
        "¿Qué? ¡Sí! ação på øya\n••••••••••",
    ],
)
def test_western_spreadsheets_still_open(read, text):
    with pytest.warns(bubs.BubsWarning, match="is read as Windows-1252"):
        assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["a", "Школа\n寿司 😀\n"])
def test_a_byte_order_mark_names_the_encoding(read, encoding, text):
    assert read(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,text\n1,Привет из Москвы", "cp1251"),
        ("Да, он тут", "cp1251"),
        ("Привет мир", "koi8-r"),
        ("Καλημέρα κόσμε", "cp1253"),
        ("שלום עולם", "cp1255"),
        ("مرحبا بالعالم", "cp1256"),
        ("你好世界，今天很好", "gbk"),
        ("こんにちは世界", "shift_jis"),
        ("안녕하세요 세계", "euc-kr"),
        ("Анна\tB-PER\nживёт\tO\nв\tO\nМоскве\tB-LOC\n", "cp1251"),
        ('{"id": 1, "created_at": "2021-03-09", "text": "We met Анна last year."}', "cp1251"),
        ("Łukasz mieszka w Łodzi, a Paweł w Gdańsku. Są różni.", "cp1250"),
    ],
)
def test_other_encodings_are_read_rightly_and_named(read, text, encoding):
    with pytest.warns(bubs.BubsWarning, match="is read as .*`encoding=`"):
        assert read(text.encode(encoding)) == text
    assert read(text.encode(encoding), encoding) == text


def test_a_file_whose_first_accents_pass_for_utf8_is_refused_where_that_ends(read):
    with pytest.raises(bubs.BubsError, match="line 2: not valid utf-8"):
        read("JOSÉ’S\ncafé".encode("cp1252"))


def test_a_nul_at_the_start_is_refused_until_the_encoding_is_named(read):
    with pytest.raises(bubs.BubsError, match="`encoding=`"):
        read(b"a\0b")
    assert read(b"a\0b", "utf-8") == "a\0b"


@pytest.mark.parametrize(
    "text", ["ä\0b\n", "words\n" * 3000 + "a\0b", "ab\0" + "Я" * 9000], ids=len
)
def test_a_stray_nul_is_text(read, text):
    assert read(text.encode()) == text


@pytest.mark.parametrize("text", ["BZh", "BZh is a rare start.\n", "BZh91AY&SY and more\n"])
def test_text_may_begin_like_an_archive(read, text):
    assert read(text.encode()) == text


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
@pytest.mark.parametrize("text", ["", "Zoë\n"])
def test_archives_open_under_any_name(read, module, text):
    assert read(module.compress(text.encode("utf-16"))) == text


def test_only_the_first_byte_order_mark_is_no_text(tmp_path):
    (tmp_path / "a.txt").write_text("\ufeffOne\n\ufeffTwo words\n", "utf-8")
    first, second = Documents([tmp_path / "a.txt"])
    assert (first.text, second.text) == ("One", "\ufeffTwo words")
    assert second.tokenized("segtok").offsets[-1].tolist() == [5, 10]


def test_a_table_is_detected_once(tmp_path, monkeypatch):
    calls, detect = [], chardet.detect
    monkeypatch.setattr(chardet, "detect", lambda *a, **k: calls.append(a) or detect(*a, **k))
    (tmp_path / "a.tsv").write_text("n\ttext\n1\tJust önce\n2\tAnd ägain\n", "cp1252")
    with pytest.warns(bubs.BubsWarning, match="Windows-1252"):
        assert len(list(Documents([tmp_path / "a.tsv"]))) == 2
    assert len(calls) == 1


def test_the_command_names_its_flag(cli, pair_file, tmp_path):
    (tmp_path / "a.txt").write_bytes("ä\n".encode() * 3 + b"\xe9")
    message = cli("embed", "--model", pair_file, tmp_path / "a.txt", fails=True).stderr
    assert "line 4: not valid utf-8. Name the encoding with --encoding." in message


def test_the_limit_is_for_one_text_and_not_for_an_array_on_one_line(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "word " * 800_000}] * 3))
    assert [len(each.text) for each in Documents([tmp_path / "a.json"])] == [4_000_000] * 3
    (tmp_path / "a.json").write_text(json.dumps(["a", "word " * 2_000_001]))
    with pytest.raises(bubs.BubsError, match="item 2: over 10,000,000"):
        list(Documents([tmp_path / "a.json"]))


def test_a_title_directly_above_a_header_of_one_column(tmp_path):
    (tmp_path / "a.csv").write_text("Reviews\ntext\nA fine film.\n")
    with pytest.warns(bubs.BubsWarning, match="line 2 is taken as the header"):
        assert [each.text for each in Documents([tmp_path / "a.csv"])] == ["A fine film."]
