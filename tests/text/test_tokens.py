import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubs
from tests.support import shared_texts

each_tokenizer = pytest.mark.parametrize("tokenizer", ["graph", "graph-fine", "segtok", "nltk"])

AWKWARD = {
    "zero-width": "We hired \u200c Dana Whitlock \u200b and sent her to \u200c Lake Orrin.",
    "apostrophes": "Mina O\u02bcdell\u2019s bakery and the ship's cook's hat",
    "dangling": "Abbot Wendel (;, born about 1210 ,;: died 1288) kept bees.",
    "quotes": "''Fresh bread\" read one sign, and ``no dogs'' read the \"other\".",
    "other scripts": "Школа 東京 👩\u200d🔬 ❤\ufe0f cafe\u0301 done",
    "half an emoji": "great match \ud83d today\0 honestly",
    "line separator": "one-\u2028two &amp; three",
    "huge word": "the crowd went o" + "h" * 200_000,
    "run-on": "it fell. and " * 2_400,
    "huge gap": "a" + " " * 10_000 + "b",
}


def assert_exact(text, tokenizer, split="lines"):
    found = bubs.tokenize(text, tokenizer, split=split)
    assert [text[start:end] for start, end in found.offsets] == found.tokens
    assert (np.diff(found.offsets.ravel()) >= 0).all()
    assert all(token.split() == [token] for token in found.tokens)
    invisible = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufe0f\ufeff"))
    assert "".join(found.tokens).translate(invisible) == "".join(text.split()).translate(invisible)
    assert [token for tokens in found.token_lists() for token in tokens] == found.tokens
    return found


@each_tokenizer
@pytest.mark.parametrize("name", AWKWARD)
def test_offsets_are_exact_on_awkward_text(name, tokenizer):
    assert_exact(AWKWARD[name], tokenizer)


@each_tokenizer
@given(
    st.lists(st.sampled_from([*"aS .,;'’\"`-\n()@\u200b", "n't", "'s", "http://a.b"]) | st.text())
)
def test_offsets_are_exact_on_any_text(tokenizer, pieces):
    for split in ("auto", "lines", "paragraphs", "none"):
        assert_exact("".join(pieces), tokenizer, split)


@each_tokenizer
@pytest.mark.parametrize("text", ["", " \t\r\n\u00a0 \n", "\ufeff"])
def test_blank_text_has_no_tokens(text, tokenizer):
    found = bubs.tokenize(text, tokenizer)
    assert (found.tokens, found.offsets.shape, found.sentences) == ([], (0, 2), [])


@each_tokenizer
def test_gaps_do_not_shift_sentences(tokenizer):
    found = assert_exact("     Rain fell.      Rain fell.\n\n\n   Rain fell.  ", tokenizer)
    assert [found.offsets[sentence][0, 0] for sentence in found.sentences] == [5, 21, 37]


def test_invisible_characters_make_no_token():
    tokens = bubs.tokenize(AWKWARD["zero-width"]).tokens
    assert " ".join(tokens) == "We hired Dana Whitlock and sent her to Lake Orrin ."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Norvale's mayor praised the growers' union.",
            ["Norvale 's mayor praised the growers ' union ."],
        ),
        (
            "It isn't at http://a.org/x?y=1 or jo@a.org now.",
            ["It is n't at http://a.org/x?y=1 or jo@a.org now ."],
        ),
        # Initials, and then two limits of segtok's, which docs/text.md states.
        (
            "The survey by R.T.M. Okafor cites the notes of L. Brandvold. It ran to ninety pages.",
            [
                "The survey by R.T.M. Okafor cites the notes of L. Brandvold .",
                "It ran to ninety pages .",
            ],
        ),
        (
            '"Is the bridge open?" Marta asked. Nobody answered.',
            ['" Is the bridge open ? "', "Marta asked .", "Nobody answered ."],
        ),
        (
            "The parcel came late.Nobody was home. Version 2.4 is on example.org now.",
            ["The parcel came late.Nobody was home .", "Version 2.4 is on example.org now ."],
        ),
    ],
)
def test_sentences_and_tokens(text, expected):
    assert [" ".join(tokens) for tokens in assert_exact(text, "segtok").token_lists()] == expected


def test_combining_accents_stay_in_their_words():
    assert bubs.tokenize("Zoe\u0308's cafe\u0301s.").tokens == [
        "Zoe\u0308",
        "'s",
        "cafe\u0301s",
        ".",
    ]


def test_a_long_paragraph_splits_as_its_sentences_do():
    found = bubs.tokenize("Then Mr. Brown left the house. " * 500).token_lists()
    assert found == [["Then", "Mr.", "Brown", "left", "the", "house", "."]] * 500


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="must be a string, but is the bytes"):
        bubs.tokenize(b"text")
    with pytest.raises(ValueError, match=r"'graph', 'graph-fine', 'segtok', .* but is 'spacy'"):
        bubs.tokenize("text", "spacy")
    with pytest.raises(ValueError, match="'paragraphs', 'none', but is 'words'"):
        bubs.tokenize("text", split="words")


@each_tokenizer
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \n\t", "\n\f"])
def test_wrapping_changes_nothing_under_paragraphs(tokenizer, line_end):
    paragraphs = [
        "A Title",
        "Mr. Reed of New York didn't pay.  The U.S. did, on Jan. 5. It's over.",
    ]
    expected = bubs.tokenize("\n".join(paragraphs), tokenizer).token_lists()
    for width in range(1, 70, 3):
        lines = (textwrap.wrap(each, width, break_long_words=False) for each in paragraphs)
        text = "\r\n \r\n".join(map(line_end.join, lines))
        assert assert_exact(text, tokenizer, "paragraphs").token_lists() == expected


def test_no_split_gives_the_same_tokens_as_one_sentence():
    text = "One came. Two\nleft."
    assert bubs.tokenize(text, split="none").token_lists() == [bubs.tokenize(text).tokens]
    assert bubs.tokenize(" ", split="none").sentences == []


def test_the_graph_tokenizer_finds_sentences_and_tokens():
    text = (
        'Mr. Reed isn\'t at http://a.org/x?y=1, or jo@a.org. "Pay $1,000.50 by 12:30!" Zoë’s did...'
    )
    assert [" ".join(tokens) for tokens in bubs.tokenize(text, "graph").token_lists()] == [
        "Mr. Reed is n't at http://a.org/x?y=1 , or jo@a.org .",
        '" Pay $ 1,000.50 by 12:30 ! "',
        "Zoë ’s did ...",
    ]


@pytest.mark.parametrize("run", [",;", "a+", "a.", ". ", "A b", "1:", "a'", "a://", ".)", " "])
def test_the_graph_tokenizer_takes_long_runs(run):
    assert_exact(run * 30_000, "graph")


@pytest.mark.parametrize(("language", "share"), [("english", 0.995), ("german", 0.99)])
def test_the_first_graph_tokenizer_follows_segtok(language, share):
    same = total = 0
    for text in shared_texts(f"*{language}*/*test.*"):
        ours, theirs = (
            bubs.tokenize(text, name).offsets.tolist() for name in ("graph-1", "segtok")
        )
        same, total = same + sum(span in ours for span in theirs), total + len(theirs)
    assert same / total >= share


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("O'Neill's, Charles’ and ANNA'S", "O'Neill 's , Charles ’ and ANNA 'S"),
        ('(दिल्ली), "서울" (القاهرة)؟', '( दिल्ली ) , " 서울 " ( القاهرة ) ؟'),
        ("می\u200cخواهم Lis\u00adbon", "می\u200cخواهم Lis\u00adbon"),
        ("<b>Lisbon.</b>[3] Anna在Paris", "<b> Lisbon . </b> [3] Anna 在 Paris"),
        ("Nike™ Rome… Oslo—Bergen Tom👩\u200d🔬", "Nike ™ Rome … Oslo — Bergen Tom 👩\u200d🔬"),
        ("**Anna** _Tom_ @ann #Oslo Rome/Oslo", "** Anna ** _ Tom _ @ ann # Oslo Rome / Oslo"),
        ("AT&T, C++ and Amazon.com's Inc..", "AT&T , C++ and Amazon.com 's Inc. ."),
        ("[a](http://a.org/b_(c)), <jo@a.org>.", "[ a ] ( http://a.org/b_(c) ) , < jo@a.org > ."),
        ("Lind,Sweden,1988 Anne-Marie 4/5/21", "Lind , Sweden , 1988 Anne-Marie 4/5/21"),
    ],
)
def test_words_stand_alone(text, expected):
    assert bubs.tokenize(text).tokens == expected.split()


def test_the_fine_tokenizer_cuts_words_but_not_numbers_or_addresses():
    text = "U.S.-led 500mg 4/5 $1,000.50 4% 10:30 O'Neill's a-b1@c-d.org http://a.org/b-1"
    assert " ".join(bubs.tokenize(text, "graph-fine").tokens) == (
        "U.S. - led 500 mg 4 / 5 $ 1,000.50 4 % 10:30 O'Neill 's a-b1@c-d.org http://a.org/b-1"
    )


PARAGRAPH = (
    "The minister said on Monday that Mr. John F. Reed of the Bank of England had met with the "
    "board of Apple Inc. in New York and that they had agreed on all that the two of them had "
    "been asked to do. Nobody in San Francisco would comment on it."
)


@each_tokenizer
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n  "])
def test_wrapped_lines_are_joined_and_a_signature_is_not(tokenizer, line_end):
    signature = ["Regards,", "Tom Weller", "Lisbon"]
    expected = bubs.tokenize("\n".join([PARAGRAPH, *signature]), tokenizer, split="lines")
    for width in range(50, 101, 7):
        text = line_end.join([*textwrap.wrap(PARAGRAPH, width), *signature])
        assert bubs.tokenize(text, tokenizer).token_lists() == expected.token_lists()


LONG_LINE = "we have asked all of them to send their reports to the office in Lisbon"


@pytest.mark.parametrize(
    "lines",
    [
        ["Anna Smith", "John Brown"],
        ["Senior Vice President, Global Markets and Trading, Acme Corporation", "Lisbon"],
        [f"{LONG_LINE} and {LONG_LINE}", "Tom Weller"],
        [f"# {LONG_LINE}", "Tom Weller"],
        *([LONG_LINE, f"{start} Tom"] for start in ["-", "•", "2.", ">", "Subject:", "a)"]),
    ],
)
def test_other_line_breaks_are_hard(lines):
    assert len(bubs.tokenize("\n".join(lines)).sentences) == 2


@pytest.mark.parametrize("split", ["auto", "lines", "paragraphs"])
def test_a_tab_ends_a_sentence(split):
    tokenized = bubs.tokenize("\tSara Lind\tSweden \t1988\t", split=split)
    assert tokenized.token_lists() == [["Sara", "Lind"], ["Sweden"], ["1988"]]
