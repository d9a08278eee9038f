"""The models that are installed with bubs, and the names of Flair's."""

import shutil

import numpy as np
import pytest

import bubs
from bubs.models.locations import weights_folder
from tests.support import SHARED, flair_file, needs_shared, run_python

TEXT = "Anna went to Paris."
FIRM = "The Lisbon-based firm paid Anne-Marie Dubois $3 million on 4 May 2021."
FIRM_SPANS = {
    "Lisbon": "GPE",
    "Anne-Marie Dubois": "PERSON",
    "$3 million": "MONEY",
    "4 May 2021": "DATE",
}


@pytest.fixture(scope="module")
def ner():
    return bubs.Tagger.load("bubs-ner")


@pytest.mark.parametrize("text", [TEXT, TEXT.lower(), TEXT.upper(), "Anna wnet to Paris."])
def test_names_are_found_in_messy_text(ner, text):
    assert [(span.start, span.label) for span in ner.tag(text)] == [(0, "PER"), (13, "LOC")]


def test_names_are_found_with_any_letter_dropped_doubled_or_swapped(ner):
    texts = [
        TEXT[:at] + pair + TEXT[at + 2 :]
        for at in range(1, len(TEXT) - 1)
        if TEXT[at - 1 : at + 2].isalpha()
        for pair in (TEXT[at + 1], TEXT[at] + TEXT[at : at + 2], TEXT[at + 1] + TEXT[at])
    ]
    found = list(ner.tag_texts(texts))
    for text, spans in zip(texts, found, strict=True):
        assert [span.text for span in spans] == text[:-1].split()[::3]
    # Some slips make a name of another type, such as the surname "Parris".
    assert np.mean([[span.label for span in spans] == ["PER", "LOC"] for spans in found]) > 0.85


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FIRM, FIRM_SPANS),
        ("anna flew to oslo on friday", {"anna": "PERSON", "oslo": "GPE", "friday": "DATE"}),
        ("It paid £40m, and $2.5bn for the licence.", {"£40m": "MONEY", "$2.5bn": "MONEY"}),
        ("She lives at 12 High Street in Leeds.", {"12 High Street": "FAC", "Leeds": "GPE"}),
        ("The fair runs 4–6 May in **Oslo**.", {"4–6 May": "DATE", "Oslo": "GPE"}),
        ("Founded in <b>1998</b> by _Tom Reed_.", {"1998": "DATE", "Tom Reed": "PERSON"}),
        (
            "Dear Tom,\nSales rose 12% in March.\n\nMia Reed <mia.reed@example.org>",
            {"Tom": "PERSON", "12%": "PERCENT", "March": "DATE", "Mia Reed": "PERSON"},
        ),
    ],
)
def test_dates_and_amounts_are_found_beside_names(text, expected):
    spans = bubs.Tagger.load("bubs-entities").tag(text)
    assert [(span.text, span.label) for span in spans] == list(expected.items())


def test_the_entities_tagger_reads_tokens_that_its_tokenizer_would_cut():
    tokens = ["Anne-Marie", "signed", "it", "on", "2021-05-04", "."]
    tags = bubs.Tagger.load("bubs-entities").tag_tokens([tokens])
    assert tags == [["B-PERSON", "O", "O", "O", "B-DATE", "O"]]


def test_the_entities_tagger_has_18_types_in_under_5_mb():
    tagger = bubs.Tagger.load("bubs-entities")
    assert (len(tagger.tags), tagger.compute_type) == (1 + 2 * 18, "int8")
    assert (weights_folder() / "bubs-entities.npz").stat().st_size < 5e6


def test_parts_of_speech():
    labels = [span.label for span in bubs.Tagger.load("bubs-pos").tag(TEXT)]
    assert labels == ["PROPN", "VERB", "ADP", "PROPN", "PUNCT"]


def test_the_command_needs_no_network_and_no_framework():
    code = f"""import sys; sys.modules.update(keras=None, tensorflow=None, huggingface_hub=None)
from bubs.cli.main import main
main(["tag", "bubs-ner", "--to", "highlight", "--text", {TEXT!r}])"""
    assert run_python("-c", code).stdout == "[Anna PER] went to [Paris LOC].\n"


def test_int8_is_the_default_only_for_them_and_only_with_kernels(ner, tmp_path, monkeypatch):
    ner.save(tmp_path / "a.npz")
    assert (ner.compute_type, bubs.Tagger.load(tmp_path / "a.npz").compute_type) == (
        "int8",
        "float32",
    )
    monkeypatch.setenv("BUBS_KERNEL", "numpy")
    assert bubs.Tagger.load("bubs-ner").compute_type == "float32"


def test_the_model_is_shipped_once_and_a_saved_copy_stands_alone(ner, tmp_path):
    names = "bubs-en-small", "bubs-ner", "bubs-pos"
    assert sum((weights_folder() / f"{name}.npz").stat().st_size for name in names) < 8e6
    assert len({bubs.load_language_model(name).fingerprint for name in names}) == 1
    ner.save(tmp_path / "a.npz")
    assert "part0.embedding" in np.load(tmp_path / "a.npz").files


def test_it_can_be_trained_further(ner):
    corrected = [{"text": "Anna bought Lego.", "spans": [[0, 4, "PER"], [12, 16, "TOY"]]}]
    tagger = bubs.Tagger.train(
        corrected, corrected, start_from="bubs-ner", epochs=30, learning_rate=0.002, verbose=False
    )
    assert [span.label for span in tagger.tag("Anna bought Lego.")] == ["PER", "TOY"]


@needs_shared
def test_its_score_on_development_data(ner):
    sentences, tags = bubs.read_conll(SHARED / "corpora/eval/wikigold/wikigold.conll.txt")
    assert ner.evaluate((sentences[:600], tags[:600])).f1 > 0.65


@pytest.mark.parametrize("name", ["ner-fast", "ner-english-fast", "flair/ner-english-fast"])
def test_flairs_names_lead_to_its_address(name, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "bubs.models.names.download_from_hub",
        lambda address: asked.append(address) or flair_file("tagger-crf-wordemb"),
    )
    assert bubs.Tagger.load(name).tags == bubs.Tagger.load(flair_file("tagger-crf-wordemb")).tags
    assert asked == ["hf://flair/ner-english-fast"]


def test_flairs_cache_and_a_file_of_that_name_are_used(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("FLAIR_CACHE_ROOT", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for path in ("models/da-pos-v0.1.pt", "ner"):
        shutil.copy(flair_file("tagger-single-nornn"), path)
    assert bubs.Tagger.load("da-pos").tags == bubs.Tagger.load("ner").tags
    rows = {line.split()[0]: line.split()[1:] for line in cli("models").stdout.split("\n") if line}
    assert (rows["da-pos"], rows["sentiment-fast"], rows["bubs-ner"][0]) == (
        ["Flair", "on", "disk"],
        ["Flair"],
        "bundled",
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bubs-en-small", "is a language model, not a tagger"),
        ("news-fast", "is a language model, not a tagger"),
        ("sentiment-fast", "is a classifier"),
        ("ner-large", "built on a transformer"),
        ("de-historic-indirect", "built on a transformer"),
        ("aehrm/redewiedergabe-reported", "built on a transformer"),
        ("someone/my-ner", "write 'hf://someone/my-ner'"),
        ("models/best-model.pt", "There is no file models/best-model.pt.*`bubs models` lists"),
        ("bubs_ner", "Did you mean 'bubs-ner'"),
        ("pos-english", "hf://flair/pos-english is not on this machine"),
    ],
)
def test_a_name_that_gives_no_tagger_says_why(name, message):
    with pytest.raises(bubs.BubsError, match=message):
        bubs.Tagger.load(name)


@pytest.mark.live
def test_the_addresses_are_those_in_flairs_source(monkeypatch):
    from flair import file_utils
    from flair.models import (
        SequenceTagger,
        TextClassifier,
        sequence_tagger_model,
        text_classification_model,
    )

    from bubs.models.task_models import task_models

    monkeypatch.setattr(sequence_tagger_model, "hf_download", lambda name: f"hf://{name}")
    for module in (sequence_tagger_model, text_classification_model, file_utils):
        monkeypatch.setattr(module, "cached_path", lambda url, **_: url)
    for each in filter(lambda model: model.address, task_models()):
        kind = SequenceTagger if each.kind == "tagger" else TextClassifier
        assert kind._fetch_model(each.names[0]) == each.address


def test_the_constructor_points_to_load():
    with pytest.raises(TypeError, match=r"Tagger\.load\('bubs-ner'\)"):
        bubs.Tagger("bubs-ner")


def test_the_advice_for_raw_text_works():
    tagger, text = bubs.Tagger.load("bubs-ner"), bubs.tokenize("Anna left. Bob came.")
    for wrong in (text, text.tokens):
        with pytest.raises(TypeError, match=r"\.token_lists\(\)"):
            tagger.probabilities(wrong)
    assert len(tagger.probabilities(text.token_lists())) == 2
