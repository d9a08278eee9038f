"""`bubs train-tagger`."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from bubs.cli import options
from bubs.cli.paths import UserPath, WritingModel
from bubs.cli.terminal import echo_lines
from bubs.engine.threads import available_cores
from bubs.models.archive import check_archive_output
from bubs.models.word_vectors import read_word_vectors
from bubs.tagging.data.reader import Settings, read_tagged, read_training_data
from bubs.tagging.loading import load_tagger
from bubs.tagging.reports.evaluation import scores_without
from bubs.tagging.tagger import Tagger
from bubs.tagging.training.origin import Origin
from bubs.tagging.training.recipe import Choices
from bubs.tagging.training.run import RunSettings, Training
from bubs.text.tokenizers import TOKENIZERS

_Record = TypeVar("_Record")

_DATA: dict[str, Any] = {"multiple": True, "type": UserPath(exists=True, path_type=Path)}
_FITTED = "[default: fitted to the data]"


@click.command("train-tagger", cls=WritingModel)
@click.option(
    "--train",
    required=True,
    help="CoNLL, JSON, Parquet, CSV, brat or .spacy files, or a folder of them. Repeatable.",
    **_DATA,
)
@click.option(
    "--dev", help="The best epoch is chosen on it.  [default: a tenth of --train]", **_DATA
)
@click.option("--test", help="The scores printed are on it, or else on --dev.", **_DATA)
@click.option(
    "-o",
    "--output",
    required=True,
    type=UserPath(dir_okay=False, path_type=Path),
    help="An existing file is replaced only by a finished run.",
)
@click.option("--start-from", metavar="TAGGER", help="A tagger to train further, such as bubs-ner.")
@click.option(
    "--keep-types/--no-keep-types",
    default=True,
    help="Whether that tagger keeps the types that the data never uses.",
)
@click.option("--fine-tune", is_flag=True, help="Train the language model too.")
@click.option(
    "--word-vectors",
    type=UserPath(),
    multiple=True,
    help="A GloVe, word2vec or fastText file. Repeatable.",
)
@options.word_vectors_encoding_option
@options.takes_tagged_data
@click.option("--epochs", type=int, help=_FITTED)
@click.option("--patience", type=int, help="Stop after so many epochs with no better score.")
@click.option("--hidden-size", type=int, help=_FITTED)
@click.option("--projection-size", type=int, help=_FITTED)
@click.option("--dropout", type=float, help=_FITTED)
@click.option("--word-dropout", type=float, help=_FITTED)
@click.option("--batch-size", type=int, help=_FITTED)
@click.option("--learning-rate", type=float, help=_FITTED)
@click.option(
    "--augment/--no-augment", default=True, help="Whether small data gets copies with other spans."
)
@click.option("--seed", default=0, type=click.IntRange(0))
@options.model_option
@options.compute_type_option
@options.threads_option
@click.option("--tokenizer", type=click.Choice(list(TOKENIZERS)), help=_FITTED)
def train_tagger(
    train: tuple[Path, ...],
    dev: tuple[Path, ...],
    test: tuple[Path, ...],
    output: Path,
    start_from: str | None,
    model: list[str] | None,
    word_vectors: tuple[str, ...],
    word_vectors_encoding: str | None,
    tokenizer: str | None,
    split: str,
    **arguments: Any,
) -> None:
    """Train a BiLSTM-CRF tagger, and print its scores by type."""
    arguments["save_to"] = check_archive_output(output, "tagger")
    arguments["threads"] = arguments["threads"] or available_cores()
    reading, choices = _record(Settings, arguments), _record(Choices, arguments)
    settings = _record(RunSettings, arguments)
    start = load_tagger(start_from) if start_from else None
    dev_corpus = read_tagged(dev, "development", reading) if dev else None
    # Read before the long work, so that a fault in it is found at once.
    scored = read_tagged(test, "test", reading) if test else dev_corpus
    data = read_training_data(
        train,
        dev_corpus,
        reading,
        tokenizer=tokenizer,
        start_tokenizer=start.tokenizer if start else None,
        split=split,
    )
    tables = [read_word_vectors(path, word_vectors_encoding) for path in word_vectors]
    training = Training(Origin.of(start, model, tables), data, choices, settings)
    trained = training.run()
    place = ", ".join(map(str, test or dev))
    if scored is None:
        count = len(training.dev[0])
        place = f"{count:,} held-out sentence{'s' * (count != 1)}"
        if training.has_learned_dev:
            place += ", before it learned from those too"
        scored, trained = data.annotations_of(training.dev), training.scored_tagger
    tagger = Tagger(trained, compute_type=settings.compute_type, threads=settings.threads)
    echo_lines(f"Wrote {output}. On {place}:")
    evaluation = tagger.evaluate(scored, scheme=settings.scheme, split=split)
    echo_lines(scores_without(evaluation, training.kept_types))


def _record(kind: type[_Record], arguments: dict[str, Any]) -> _Record:
    """Make a dataclass of those arguments that it has a field for."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in arguments.items() if name in names})
