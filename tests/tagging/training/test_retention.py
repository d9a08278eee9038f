"""A tagger that is trained further keeps the types that the new data does not label."""

import bubs

PATTERNS = [
    "Anna closed {} in Paris .",
    "Microsoft fixed {} on Monday .",
    "Please see {} before you call Tom .",
    "{} was opened by the Berlin office .",
]
ROWS = [PATTERNS[number % 4].format(f"TK-{37 * number + 100}").split() for number in range(24)]
TICKETS = ROWS, [["B-TICKET" if word[:3] == "TK-" else "O" for word in row] for row in ROWS]
OPTIONS = {"start_from": "bubs-ner", "epochs": 8, "verbose": False}
TEXT = "Maria Lopez of Siemens reopened TK-9052 in Lisbon."


def test_a_new_type_is_added_to_the_old_ones():
    tagger = bubs.Tagger.train(TICKETS, **OPTIONS)
    assert [(span.text, span.label) for span in tagger.tag(TEXT)] == [
        ("Maria Lopez", "PER"),
        ("Siemens", "ORG"),
        ("TK-9052", "TICKET"),
        ("Lisbon", "LOC"),
    ]
    assert 0.9 < tagger.history[-1]["kept"] <= 1
    assert tagger.history[-1]["dev_f1"] == 1  # The old types do not count as errors.
    assert {"PER", "TICKET"} < set(tagger.model.name_types)


def test_the_commands_table_does_not_count_kept_types_as_errors(cli, tmp_path):
    lines = ("".join(map("{} {}\n".format, *sentence)) for sentence in zip(*TICKETS, strict=True))
    (data := tmp_path / "tickets.conll").write_text("\n".join(lines))
    options = "--train", data, "--test", data, "--epochs", 4, "-o", tmp_path / "a.npz"
    table = cli("train-tagger", "--start-from", "bubs-ner", *options).stdout.splitlines()[2:]
    assert [row.split()[:2] for row in table] == [["TICKET", "100.00"], ["all", "100.00"]]


def test_the_old_types_can_be_dropped():
    tagger = bubs.Tagger.train(TICKETS, keep_types=False, **OPTIONS)
    assert tagger.tags == ("O", "B-TICKET") and "kept" not in tagger.history[-1]
    assert [span.text for span in tagger.tag(TEXT)] == ["TK-9052"]


def test_three_sentences_teach_a_type_for_common_words():
    marked = {
        "Anna took aspirin in Oslo.": "aspirin",
        "The doctor prescribed ibuprofen for the pain.": "ibuprofen",
        "Tom Weller is allergic to penicillin.": "penicillin",
    }
    data = [
        {"text": text, "spans": [[text.index(drug), text.index(drug) + len(drug), "DRUG"]]}
        for text, drug in marked.items()
    ]
    tagger = bubs.Tagger.train(data, start_from="bubs-ner", verbose=False)
    assert tagger.evaluate(data).by_type["DRUG"].f1 == 1 and tagger.history[-1]["kept"] > 0.9
