"""`tag_texts` on streams, and a tagger that serves for long."""

import warnings
import weakref

import pandas as pd
import pytest

import bubs
from tests.support import STORED


@pytest.fixture
def tagger():
    return bubs.Tagger.load(STORED / "tagger-v4.npz")


@pytest.mark.parametrize("call", ["tag_texts", "embed_documents"])
def test_the_results_come_before_the_streams_error(tagger, call):
    def texts():
        yield from ["Anna left."] * 100
        raise ConnectionError("The database is gone.")

    source = tagger if call == "tag_texts" else bubs.Embedder(STORED / "language-model-v1.npz")
    results = []
    with pytest.raises(ConnectionError, match="database"):
        results.extend(getattr(source, call)(texts()))
    assert len(results) == 100


@pytest.mark.parametrize("text", ["word " * 9000, "a" + " " * 200_000])
def test_only_the_documents_in_flight_are_kept(tagger, text):
    class Text(str):
        """A string that a weak reference can follow."""

    references = []

    def texts():
        for _ in range(8):
            document = Text(text)
            references.append(weakref.ref(document))
            yield document

    for _ in tagger.tag_texts(texts()):
        assert sum(reference() is not None for reference in references) <= 2


def test_text_without_spaces_gets_one_warning_that_does_not_quote_it(tagger):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for number in range(20):
            tagger.tag(f"He said to the class that 今天天气很好{chr(0x4E00 + number)} and he left.")
    messages = [
        str(warning.message) for warning in caught if "needs spaces" in str(warning.message)
    ]
    assert len(messages) == 1
    assert messages[0].isascii()


@pytest.mark.parametrize("make", [pd.DataFrame, dict])
def test_a_table_is_refused(tagger, make):
    table = make({"text": ["Anna left."]})
    with pytest.raises(TypeError, match="one of its columns"):
        tagger.tag_texts(table)
    assert len(list(tagger.tag_texts(table["text"]))) == 1
