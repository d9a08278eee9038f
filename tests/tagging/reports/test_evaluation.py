import json

import pytest

from bubs.tagging.reports.evaluation import Evaluation

HOSTILE = "<img/src=x/onerror=document.title=1>"
TOKENS = [["Ann", "Lee", "of", "Acme", "in", "Oslo", HOSTILE, "Bo"]]
GOLD = ["B-PER I-PER O B-ORG O B-LOC O B-PER".split()]
GUESSES = [["B-PER", "O", "O", "B-LOC", "O", "O", f"B-{HOSTILE}", "B-PER"]]
RESULT = Evaluation.of(
    GOLD, GUESSES, sentences=TOKENS, confidences=[[0.5, 0.7, 1, 0.9, 1, 0.3, 0.8, 1]]
)


def test_errors_by_kind_the_most_confident_first():
    assert [(each.kind, each.text, each.score) for each in RESULT.errors] == [
        ("mistyped", "Acme", 0.9),
        ("spurious", HOSTILE, 0.8),
        ("misbounded", "Ann Lee", 0.6),
        ("missed", "Oslo", 0.3),
    ]
    assert RESULT.macro_f1 == 0.5 / 4
    assert (RESULT.confusion["ORG"]["LOC"], RESULT.confusion["PER"]["O"]) == (1, 1)
    for kind, score in RESULT.by_type.items():
        assert sum(RESULT.confusion[kind].values()) == score.gold
        assert sum(row[kind] for row in RESULT.confusion.values()) == score.predicted


def test_the_command_prints_scores_and_writes_each_report(cli, tagger, tmp_path):
    tagger.save(saved := tmp_path / "ner.npz")
    (test := tmp_path / "test.conll").write_text("Anna B-LOC\nleft O\nParis B-LOC\n. O\n")
    for name in ("a.json", "a.conll", "a.html"):
        assert "(BIO tags)" in cli("evaluate", saved, test, "-o", tmp_path / name).stdout
    report = json.loads((tmp_path / "a.json").read_text())
    assert (report["f1"], report["errors"][0]["predicted"]) == (0.5, [0, 1, "PER"])
    assert (tmp_path / "a.conll").read_text().startswith("Anna\tB-LOC\tB-PER\nleft\tO\tO\n")
    assert "(plain tags)" in cli("evaluate", saved, test, "--scheme", "plain").stdout
    assert "is also an input" in cli("evaluate", saved, test, "-o", test, fails=True).stderr
    assert ".html, .json or" in cli("evaluate", saved, test, "-o", "a.pdf", fails=True).stderr


@pytest.mark.live
def test_the_pages_in_a_browser(cli, tagger, tmp_path, browser):
    RESULT.save(tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.title(), page.locator("img").count()) == ("bubs", 0)
    assert page.locator("article mark").all_text_contents()[:3] == ["Acme", "Acme", HOSTILE]
    for choice, count in [
        ({"type": "LOC"}, 2),
        ({"kind": "missed"}, 1),
        ({"type": HOSTILE}, 0),
        ({"kind": "all"}, 1),
    ]:
        ((name, value),) = choice.items()
        page.select_option(f"[name={name}]", value)
        assert page.locator("article:visible").count() == count

    page.set_content(RESULT._repr_html_())
    assert HOSTILE in page.frame_locator("iframe").locator("article").first.text_content()

    tagger.save(tmp_path / "ner.npz")
    cli(
        "tag",
        tmp_path / "ner.npz",
        "--text",
        text := f"Anna left Paris. </p>{HOSTILE}",
        "-o",
        tmp_path / "a.html",
    )
    page.goto((tmp_path / "a.html").as_uri())
    assert (page.locator("p").text_content(), page.locator("mark").first.text_content()) == (
        text,
        "Anna",
    )
