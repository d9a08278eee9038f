"""Score the bundled taggers beside spaCy's small model and their teacher, as Markdown.

CORPORA has the labelled sets in `eval/`. Entity scores are span F1 over people, places and
organizations, on gold tokens. spaCy learned OntoNotes's conventions, so its types are mapped, and a
leading "the" and a trailing possessive are taken off its spans.
"""

import random
from collections.abc import Callable, Container
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

import click
import numpy as np

import bubs
from bubs.chunks import chunked
from bubs.distillation.teachers.base import Teacher
from bubs.distillation.text import Sentence
from bubs.engine.threads import available_cores
from bubs.tagging.data.reader import Sentences
from bubs.tagging.training.augmentation import mistype
from bubs.tags.schemes import TagScheme, span_tags
from bubs.tags.sequences import scheme_of
from weights.corpora import Corpora

Tag: TypeAlias = Callable[[list[list[str]]], list[list[str]]]

TYPES = {"PER", "LOC", "ORG"}
FROM_ONTONOTES = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}
PARTS = {  # The three whose mean is the headline.
    "wikigold, from sentence 1,200": ("wikigold.conll.txt", slice(1200, None)),
    "PUD, first 500": ("en_pud-ud-test.iob2", slice(500)),
    "EWT test, every third": ("en_ewt-ud-test.iob2", slice(None, None, 3)),
}


def as_conll_names(tokens: list[str], tags: list[str]) -> list[str]:
    """Rewrite OntoNotes's tags in the conventions of the scored corpora."""
    names = ["O"] * len(tokens)
    for first, stop, kind in TagScheme.of(tags, "BIO").spans(tags):
        start = first + (tokens[first].lower() == "the")
        end = stop - (tokens[stop - 1].lower() in ("'s", "’s", "'", "’"))
        if kind in FROM_ONTONOTES and start < end:
            names[start:end] = span_tags(end - start, FROM_ONTONOTES[kind])
    return names


def entity_tags(doc: Any) -> list[str]:
    return [f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O" for token in doc]


def spacy_taggers(name: str) -> tuple[Tag, Tag]:
    import spacy
    from spacy.tokens import Doc

    nlp = spacy.load(name, exclude=["lemmatizer"])

    def docs(sentences: list[list[str]]) -> Any:
        return nlp.pipe(Doc(nlp.vocab, tokens) for tokens in sentences)

    return (
        lambda sentences: list(map(as_conll_names, sentences, map(entity_tags, docs(sentences)))),
        lambda sentences: [[token.pos_ for token in doc] for doc in docs(sentences)],
    )


def teacher_tagger(teacher: Teacher) -> Tag:
    known: dict[tuple[str, ...], list[str]] = {}  # It is slow, and the parts recur in the wholes.

    def tag(sentences: list[list[str]]) -> list[list[str]]:
        for new in chunked((tokens for tokens in sentences if tuple(tokens) not in known), len):
            tags = teacher.read(list(map(Sentence.of_tokens, new))).best_tags()
            ends = accumulate(map(len, new))
            for tokens, end in zip(new, ends, strict=True):
                known[tuple(tokens)] = tags[end - len(tokens) : end]
        return [known[tuple(tokens)] for tokens in sentences]

    return tag


def entity_sets(corpora: Corpora) -> dict[str, Sentences]:
    sets: dict[str, Any] = {
        name: [each[part] for each in corpora.labelled(file)]
        for name, (file, part) in PARTS.items()
    }
    sets["PUD, whole"] = corpora.labelled("en_pud-ud-test.iob2")
    sets["EWT test, whole"] = corpora.labelled("en_ewt-ud-test.iob2")
    rng, (sentences, tags) = random.Random(0), sets["PUD, first 500"]
    changes: dict[str, Callable[[str], str]] = {
        "in lower case": str.lower,
        "in capitals": str.upper,
        "with a typo in every fifth word": lambda word: (
            mistype(word, rng) if rng.random() < 0.2 else word
        ),
    }
    for name, change in changes.items():
        sets[f"PUD, first 500, {name}"] = [list(map(change, each)) for each in sentences], tags
    return sets


def entity_f1(tag: Tag, data: Sentences) -> float:
    kept = (
        [[t if t[2:] in TYPES else "O" for t in row] for row in each]
        for each in (data[1], tag(data[0]))
    )
    return 100 * bubs.span_f1(*kept)


def raw_text_f1(
    tagger: bubs.Tagger, corpora: Corpora, file: str, types: Container[str] = TYPES
) -> float:
    """Score on a treebank's untokenized sentences, by where spans lie among visible characters."""
    (path,) = corpora.folder.glob(f"eval/*/{file}")
    lines = path.read_text("utf-8").split("\n")
    texts = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
    sentences, tag_lists = bubs.read_conll(path)
    scheme = scheme_of(tag_lists)
    correct = total = 0
    for text, spans, tokens, tags in zip(
        texts, tagger.tag_texts(texts), sentences, tag_lists, strict=True
    ):
        ends = np.cumsum([0, *(len("".join(token.split())) for token in tokens)])
        gold = {
            (ends[first], ends[stop], kind)
            for first, stop, kind in scheme.spans(tags)
            if kind in types
        }
        visible = np.cumsum([0, *(not character.isspace() for character in text)])
        predicted = {
            (visible[span.start], visible[span.end], span.label)
            for span in spans
            if span.label in types
        }
        correct += len(gold & predicted)
        total += len(gold) + len(predicted)
    return 200 * correct / total


def raw_text_rows(corpora: Corpora) -> dict[str, list[float]]:
    ner, pos = bubs.Tagger.load("bubs-ner"), bubs.Tagger.load("bubs-pos")
    return {
        "PUD, whole, as raw text": [raw_text_f1(ner, corpora, "en_pud-ud-test.iob2")],
        "EWT test, whole, as raw text": [raw_text_f1(ner, corpora, "en_ewt-ud-test.iob2")],
        "Parts of speech, EWT test, as raw text": [
            raw_text_f1(pos, corpora, "en_ewt-ud-test.conllu", pos.tags)
        ],
    }


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--spacy", default="en_core_web_sm", help="spaCy's model, by name or as a folder.")
@click.option("--only", multiple=True, type=click.Choice(["bubs", "spaCy", "teacher"]))
def main(corpora: Path, spacy: str, only: tuple[str, ...]) -> None:
    source, only = Corpora(corpora), only or ("bubs", "spaCy", "teacher")
    systems: dict[str, tuple[Tag, Tag | None]] = {}
    for compute_type in ("int8", "float32") if "bubs" in only else ():
        ner, pos = (
            bubs.Tagger.load(name, compute_type=compute_type) for name in ("bubs-ner", "bubs-pos")
        )
        systems[f"bubs, {compute_type}"] = ner.tag_tokens, pos.tag_tokens
    systems |= {"spaCy": spacy_taggers(spacy)} if "spaCy" in only else {}
    if "teacher" in only:
        from bubs.distillation.teachers.hugging_face import HuggingFaceTeacher

        teacher = HuggingFaceTeacher("dslim/bert-base-NER", available_cores(), is_exact=True)
        systems["teacher"] = teacher_tagger(teacher), None
    rows = {
        name: [entity_f1(tag, data) for tag, _ in systems.values()]
        for name, data in entity_sets(source).items()
    }
    rows = {"Mean of the next three": np.mean([rows[name] for name in PARTS], 0).tolist()} | rows
    if "bubs" in only:
        rows |= raw_text_rows(source)
    sentences, tags = source.labelled("en_ewt-ud-test.conllu")
    rows["Parts of speech, EWT test, accuracy"] = [
        100 * bubs.span_f1(tags, tag(sentences)) for _, tag in systems.values() if tag
    ]
    click.echo(f"| data | {' | '.join(systems)} |\n|---|{'--:|' * len(systems)}")
    for name, scores in rows.items():
        cells = [f"{score:.2f}" for score in scores] + [""] * (len(systems) - len(scores))
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
