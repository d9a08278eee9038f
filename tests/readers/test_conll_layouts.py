"""Small files of our own, in the layouts of public corpora."""

from contextlib import nullcontext

import pytest

import bubs
from bubs.readers.documents import Documents

SENTENCES = [["Ana", "Ruiz", "left", "Quito"], ["#", "fell"]]
NAMES = [["B-PER", "I-PER", "O", "B-LOC"], ["O", "O"]]
UPOS = [["PROPN", "PROPN", "VERB", "PROPN"], ["SYM", "VERB"]]
CHUNKS = [["B-NP", "I-NP", "B-VP", "B-NP"], ["B-NP", "B-VP"]]
BRACKETS = [["(PER*", "*)", "*", "(LOC)"], ["*", "*"]]


def written(row, top="", before="", after="\n"):
    """Fill a row's template for each token. `{roles}` has as many cells as a sentence needs."""
    pieces = [top]
    for number, columns in enumerate(zip(SENTENCES, NAMES, UPOS, CHUNKS, BRACKETS, strict=True)):
        pieces.append(before)
        for at, cells in enumerate(zip(*columns, strict=True)):
            fields = dict(zip(["word", "name", "upos", "chunk", "bracket"], cells, strict=True))
            roles = "\t*" * (2 - number)
            pieces += [row.format(at=at, id=at + 1, roles=roles, **fields), "\n"]
        pieces.append(after)
    return "".join(pieces)


CONLLU = "{id}\t{word}\t{word}\t{upos}\tNN\t_\t0\tdep\t_\t_"
HIPE_HEADER = "TOKEN NE-COARSE-LIT NE-COARSE-METO NE-FINE-LIT NE-FINE-METO NE-FINE-COMP NE-NESTED"
HIPE_HEADER = f"{HIPE_HEADER} NEL-LIT NEL-METO MISC\n".replace(" ", "\t")
LAYOUTS = {
    "HIPE-2022": (
        written(
            "{word}\t{name}\tO\t{name}\tO\tO\tO\t_\t_\tNoSpaceAfter",
            HIPE_HEADER,
            "# hipe2022:document_id = a-1\n# hipe2022:applicable_columns = TOKEN NE-COARSE-LIT\n",
        ),
        NAMES,
    ),
    "Universal Propositions": (
        written(
            "{id}\t{word}\t{word}\t{upos}\tNN\t_\t0\tdep\t_\t_{roles}",
            before="# sent_id = 1\n# text = Ana Ruiz\n",
        ),
        UPOS,
    ),
    "GermEval 2014": (
        written("{id}\t{word}\t{name}\tO", before="#\thttp://example.org/a\t[2010-01-02]\t\n"),
        NAMES,
    ),
    "CoNLL-2000": (written("{word} {upos} {chunk}"), CHUNKS),
    "CoNLL-2002": (
        written("{word} {upos} {name}", "-DOCSTART- -DOCSTART- O\n").replace("left VERB", "left"),
        NAMES,
    ),
    "CoNLL-2003": (written("{word} {upos} {chunk} {name}", "-DOCSTART- -X- -X- O\n\n"), NAMES),
    "CoNLL-2012": (
        written(
            "nw/a/00/a_0001   0  {at}  {word}  NNP  (NP*)  -  -  -  Speaker  {bracket} {roles}  -",
            "#begin document (nw/a/00/a_0001); part 000\n",
        ).replace("\t", "  ")
        + "#end document\n",
        NAMES,
    ),
    "CoNLL-U Plus": (
        written("{id}\t{word}\t{upos}\t{name}", "# global.columns = ID FORM UPOS OUR:NE\n"),
        NAMES,
    ),
    "CoNLL-U Plus, reordered": (
        written("{id}\t{upos}\t{word}", "# global.columns = ID UPOS FORM\n", "# sent_id = 1\n"),
        UPOS,
    ),
    "CoNLL-U Plus, with expressions": (
        written(
            CONLLU + "\t*",
            "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n",
        ),
        UPOS,
    ),
    "a wide range first": (written(CONLLU, "1-4\tAnaRuizleftQuito" + "\t_" * 8 + "\n"), UPOS),
    "a comment of two words": (written("{word}\t{name}", "# newdoc\n", "# newpar\n"), NAMES),
    "the same, with spaces": (written("{word} {name}", "# newdoc\n"), NAMES),
    "a comment as wide as a row": (written("{word} {upos} {name}", "# made by_us\n\n"), NAMES),
    "a comment over parts of speech": (written("{word}\t{upos}", before="# newdoc\n"), UPOS),
    "a header below comments": (written("{word}\t{name}", "# A corpus\n\ntoken\ttag\n"), NAMES),
    "a header that recurs": (written("{word}\t{name}", before="Token\tLabel\n"), NAMES),
    "a column after the spans": (written("{word}\t{name}\t+").replace("O\t+", "O\t-"), NAMES),
    "LitBank": (written("{word}\t{name}\tO\tO"), NAMES),
    "KLUE": (written("{word}\t{name}", before="## klue-1\t<Ana:PS> left\n"), NAMES),
    "MIT Movie": (written("{name}\t{word}"), NAMES),
    "WebAnno": (written("1-{id}\t{at}-9\t{word}\t{name}\t", before="#Text=Ana Ruiz\n"), NAMES),
    "an excerpt": (written("5{id}\t{word}\t{name}"), NAMES),
    "a named tag": (written("{word}\t{upos}\t0.{id}", "text\tlabel\tscore\n"), UPOS),
    "named entities": (written("{word}\t{name}\t{chunk}", "Token\tNE\tchunk\n"), NAMES),
    "spans between others": (written("{word} {upos} {name} 0.{id}"), NAMES),
}
HEADERS = {
    "HIPE-2022",
    "a header below comments",
    "a header that recurs",
    "a named tag",
    "named entities",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout(tmp_path, name, newline):
    text, tags = LAYOUTS[name]
    (tmp_path / "a.conll").write_text(text, newline=newline)
    with (
        pytest.warns(bubs.BubsWarning, match="header|column 1 .* or 3")
        if name in HEADERS
        else nullcontext()
    ):
        assert bubs.read_conll(tmp_path / "a.conll") == (SENTENCES, tags)
        assert [record.tokens for record in Documents([tmp_path / "a.conll"])] == SENTENCES


@pytest.mark.parametrize(
    ("text", "tokens", "tags"),
    [
        ("San\tB-LOC\n \tI-LOC\nJose\tI-LOC\n", ["San", " ", "Jose"], "B-LOC I-LOC I-LOC"),
        ("San B-LOC\n  I-LOC\nJose I-LOC\n", ["San", " ", "Jose"], "B-LOC I-LOC I-LOC"),
        (" \tO\n\u3000\tO\n\xa0\tO\nJose\tB-PER\n", [" ", "\u3000", "\xa0", "Jose"], "O O O B-PER"),
        ("1\tSan\tB-LOC\n2\t \tI-LOC\n3\tJose\tI-LOC\n", ["San", " ", "Jose"], "B-LOC I-LOC I-LOC"),
        ("# newdoc\nSnow\tO\ncame\tO\n", ["Snow", "came"], "O O"),
        ("#\tO\n#topic\tO\nSnow\tO\n", ["#", "#topic", "Snow"], "O O O"),
        ("#topic\tB-ORG\nSnow\tO\n", ["#topic", "Snow"], "B-ORG O"),
        ("Snow\tO\n# a remark\ncame\tO\n", ["Snow", "came"], "O O"),
        ("Quito\tB-LOC\t+\nwoke\tO\t-\n", ["Quito", "woke"], "B-LOC O"),
        ("Ana NNP B-NP B-PER\nx NN B-NP MISC\n", ["Ana", "x"], "B-PER MISC"),
        (
            "Word NE\nist VAFIN\nnutze VVFIN\nWord NE\n",
            ["Word", "ist", "nutze", "Word"],
            "NE VAFIN VVFIN NE",
        ),
        ("Token NE\nvon APPR\nAna NE\n", ["Token", "von", "Ana"], "NE APPR NE"),
        ("Ana\tB-PER\nleft\tO\tsure\nit\tO\n", ["Ana", "left", "it"], "B-PER O O"),
        ("Ana NNP B-PER\nTom NNP x B-PER\nleft VBD O\n", ["Ana", "Tom", "left"], "B-PER B-PER O"),
        ("#a ht\nGo verb\n", ["#a", "Go"], "ht verb"),
        ("#Ana\tPER\nleft\tO\nRome\tLOC\n", ["#Ana", "left", "Rome"], "PER O LOC"),
        ("word O\ntag O\n", ["word", "tag"], "O O"),
    ],
)
def test_doubtful_rows(tmp_path, text, tokens, tags):
    (tmp_path / "a.conll").write_text(text, "utf-8")
    assert bubs.read_conll(tmp_path / "a.conll") == ([tokens], [tags.split()])


def test_propositions_without_their_words_are_refused(tmp_path):
    top = "# global.columns = ID UP:PRED UP:ARGHEADS UP:ARGSPANS\n"
    (tmp_path / "a.conllup").write_text(written("{id}\t_\t_\t_", top))
    with pytest.raises(bubs.BubsError, match="no column of tokens, only 'ID, UP:PRED"):
        bubs.read_conll(tmp_path / "a.conllup")


def test_only_the_chosen_columns_are_required(tmp_path):
    (tmp_path / "a.conll").write_text("Go VB O\nto TO O a b\nRome NNP\nnow RB O\n")
    assert bubs.read_conll(tmp_path / "a.conll", tag_column=1)[1] == [["VB", "TO", "NNP", "RB"]]
    with pytest.raises(bubs.BubsError, match=r"line 3: .* has 2 column"):
        bubs.read_conll(tmp_path / "a.conll", tag_column=2)


@pytest.mark.parametrize("row", ["in O Rome B-LOC", "New York B-LOC"])
def test_a_row_that_has_shifted_is_refused(tmp_path, row):
    (tmp_path / "a.conll").write_text(f"Ana B-PER\n{row}\nis O\nbig O\n")
    with pytest.raises(bubs.BubsError, match="line 2"):
        bubs.read_conll(tmp_path / "a.conll")


def test_a_chunk_does_not_stand_in_for_a_missing_tag(tmp_path):
    (tmp_path / "a.conll").write_text("Ana NNP B-NP B-PER\nleft VBD B-VP\nit PRP B-NP O\n")
    with pytest.raises(bubs.BubsError, match="line 2"):
        bubs.read_conll(tmp_path / "a.conll")


def test_a_file_with_no_blank_line_is_reported(tmp_path):
    (tmp_path / "a.conll").write_text("Go O\n" * 5000)
    with pytest.warns(bubs.BubsWarning, match="line 1: 5,000 tokens follow with no blank line"):
        assert len(list(Documents([tmp_path / "a.conll"]))) == 1


@pytest.mark.parametrize(
    ("text", "said", "tags"),
    [
        (
            "Use\tO\tUse\tO\nGo\tB-Lang\tGo\tO\nf()\tB-Func\tf()\tB-Code\n",
            r"1 \('O', 'B-Lang.* or 3 .*Column 3 is",
            "O O B-Code",
        ),
        ("1 Ana NNP PER\n2 has VBZ O\n3 left VBN O\n", "2 .* or 3 .*Column 2 is", "NNP VBZ VBN"),
        ("Ana NNP B-NP 1\nleft VBD B-VP 0\n", "Column 3 is", "1 0"),
    ],
)
def test_a_real_choice_of_columns_is_announced(tmp_path, text, said, tags):
    (tmp_path / "a.conll").write_text(text)
    with pytest.warns(bubs.BubsWarning, match=said):
        assert bubs.read_conll(tmp_path / "a.conll")[1] == [tags.split()]
    assert bubs.read_conll(tmp_path / "a.conll", tag_column=3)[1] != []


def test_span_tags_among_other_attributes(tmp_path):
    text = written(CONLLU[:-1] + "SpaceAfter=No|name={name}").replace(
        "SpaceAfter=No|name=O", "_", 1
    )
    (tmp_path / "a.conllu").write_text(text)
    assert bubs.read_conll(tmp_path / "a.conllu", tag_column=9)[1] == NAMES


@pytest.mark.parametrize(
    "text",
    [
        "Ana B-PER\n O\nis O\n",
        "Ana NNP B-PER\nNNP B-PER\nis VBZ O\n",
        written(CONLLU).replace("\tRuiz", "", 1),
    ],
)
def test_a_row_without_its_token_is_refused(tmp_path, text):
    (tmp_path / "a.conll").write_text(text)
    with pytest.raises(bubs.BubsError, match="line 2"):
        bubs.read_conll(tmp_path / "a.conll")


@pytest.mark.parametrize(
    "text",
    [
        "Ana\tB-PER\n\tO\nis\tO\n\n\tO\n",
        "Ana\tNNP\tB-PER\n\tVBZ\tO\n\tVBZ\tO\nis\tVBZ\tO\n",
        "<HEADLINE>\t\t\n\nAna\tNNP\tB-PER\nis\tVBZ\tO\n\n</HEADLINE>\t\t\n",
        '<doc id="7">\nAna B-PER\nis O\n</doc>\n',
    ],
)
def test_markup_and_tags_without_a_token_are_skipped_and_counted(tmp_path, text):
    (tmp_path / "a.conll").write_text(text)
    with pytest.warns(bubs.BubsWarning, match="skipped 2 row"):
        assert bubs.read_conll(tmp_path / "a.conll") == ([["Ana", "is"]], [["B-PER", "O"]])


def test_markup_with_a_tag_is_a_token(tmp_path):
    (tmp_path / "a.conll").write_text("<b> O\nAna B-PER\n")
    assert bubs.read_conll(tmp_path / "a.conll")[0] == [["<b>", "Ana"]]


@pytest.mark.parametrize("between", [" -X- _ ", "\t"], ids=["Label Studio", "tabs"])
def test_types_with_spaces_stay_apart(tmp_path, between):
    rows = {"1950": "B-Date of birth", "to": "O", "1990": "B-Date of death", ".": "O", "So": "O"}
    (tmp_path / "a.conll").write_text("".join(f"{a}{between}{b}\n" for a, b in rows.items()))
    assert bubs.read_conll(tmp_path / "a.conll") == ([list(rows)], [list(rows.values())])


@pytest.mark.parametrize("column", [None, 1, -1])
def test_a_type_that_may_go_on_after_a_space_is_refused(tmp_path, column):
    (tmp_path / "a.conll").write_text("Born O\nin O\n1950 B-Date of birth\n. O\n")
    with pytest.raises(bubs.BubsError, match=r"line 3: .* by tabs"):
        bubs.read_conll(tmp_path / "a.conll", tag_column=column)


def test_webanno_tsv_is_told_what_to_export(tmp_path):
    top = "#FORMAT=WebAnno TSV 3.3\n#T_SP=NamedEntity|value\n\n\n#Text=Ana Ruiz\n"
    (tmp_path / "a.tsv").write_text(f"{top}1-1\t0-3\tAna\tPER[1]\t\n1-2\t4-8\tRuiz\tPER[1]\t\n")
    with pytest.raises(bubs.BubsError, match="export as CoNLL 2002"):
        bubs.read_conll(tmp_path / "a.tsv")


def test_whole_sentences_are_not_taken_for_tokens(tmp_path):
    (tmp_path / "a.tsv").write_text("Tom ran\tB-PER O\nWe saw Oslo\tO O B-LOC\n")
    with pytest.raises(bubs.BubsError, match="a whole sentence in each row"):
        bubs.read_conll(tmp_path / "a.tsv")
