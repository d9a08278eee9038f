"""`bubs train-tagger`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bubs.cli import options
from bubs.cli.paths import UserPath, WritingModel
from bubs.cli.terminal import echo_lines
from bubs.models.word_vectors import read_word_vectors
from bubs.tagging.data.reader import TaggedReader, hold_out
from bubs.tagging.loading import load_tagger
from bubs.tagging.tagger import Tagger
from bubs.tagging.training.recipe import CONTINUED_LEARNING_RATE, TaggerRecipe

_DATA: dict[str, Any] = {"multiple": True, "type": UserPath(exists=True, path_type=Path)}
_LAYOUT = {"split", "encoding", "token_column", "tag_column", "tag_names"}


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
    help="It is written after each epoch that is the best so far.",
)
@click.option("--start-from", metavar="TAGGER", help="A tagger to train further, such as bubs-ner.")
@click.option("--fine-tune", is_flag=True, help="Train the language model too.")
@click.option(
    "--word-vectors",
    type=UserPath(),
    multiple=True,
    help="A GloVe, word2vec or fastText file. Repeatable.",
)
@options.word_vectors_encoding_option
@options.takes_tagged_data
@click.option("--epochs", default=TaggerRecipe.epochs)
@click.option("--patience", type=int, help="Stop after so many epochs with no better score.")
@click.option("--hidden-size", default=TaggerRecipe.hidden_size)
@click.option("--projection-size", default=TaggerRecipe.projection_size)
@click.option("--dropout", default=TaggerRecipe.dropout)
@click.option("--word-dropout", default=TaggerRecipe.word_dropout)
@click.option("--batch-size", default=TaggerRecipe.batch_size)
@click.option(
    "--learning-rate",
    type=float,
    help=f"[default: {TaggerRecipe.learning_rate}, or {CONTINUED_LEARNING_RATE} with --start-from]",
)
@click.option("--seed", default=TaggerRecipe.seed, type=click.IntRange(0))
@options.model_option
@options.compute_type_option
@options.threads_option
@options.tokenizer_option
@click.pass_context
def train_tagger(context: click.Context, /, output: Path, **parameters: Any) -> None:
    """Train a BiLSTM-CRF tagger, and print its scores by type."""
    # Some defaults depend on --start-from, so only what was typed is passed on.
    given = {
        name: value
        for name, value in parameters.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    if "start_from" in given:
        given["start_from"] = load_tagger(given["start_from"])
        given.setdefault("tokenizer", given["start_from"].tokenizer)
    layout = {name: given.pop(name) for name in given.keys() & _LAYOUT}
    reader = TaggedReader(given.get("tokenizer", "segtok"), **layout)
    train, dev, test = (given.pop(name, ()) for name in ("train", "dev", "test"))
    training = reader.read(train, "training")
    if dev:
        development = reader.read(dev, "development")
    else:
        training, development = hold_out(training, parameters["seed"])
    scored = reader.read(test, "test") if test else development
    encoding = given.pop("word_vectors_encoding", None)
    if "word_vectors" in given:
        given["word_vectors"] = [
            read_word_vectors(each, encoding) for each in given["word_vectors"]
        ]

    output.parent.mkdir(parents=True, exist_ok=True)
    before = _identity(output)
    try:
        tagger = Tagger.train(training, development, save_to=output, **given)
    except BaseException:
        if _identity(output) != before:
            click.echo(f"{output} holds the best epoch so far.", err=True)
        raise
    place = ", ".join(map(str, test or dev)) or f"{len(scored[0]):,} held-out sentences"
    click.echo(f"Wrote {output}. On {place}:")
    echo_lines(tagger.evaluate(scored, scheme=parameters["scheme"]))


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
