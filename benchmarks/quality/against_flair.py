"""Train the same tagger with bubs and with Flair, and print their test scores.

Files are CoNLL, with a tag for each token, and FILE:START:STOP takes a range of sentences. Both
get the same language model, head, dropout, batches and epochs. Flair's projection is always as
wide as the vectors, so bubs trains with that width, and again with its default. Flair trains once
with its own optimizer and once with bubs's.
"""

import tempfile
from pathlib import Path

import click
import flair
from flair.models import SequenceTagger

import bubs
from benchmarks.flair_peer import ADAM, flair_tags, train_tagger
from benchmarks.quality.taggers import Tagged, takes_experiment
from benchmarks.same_training import SAME_TRAINING


@click.command(help=__doc__)
@takes_experiment
def main(
    train: Tagged, dev: Tagged, test: Tagged, model: list[str] | None, epochs: int | None
) -> None:
    epochs = epochs or 10
    flair.logger.setLevel("WARNING")
    loaded = bubs.load_language_model(model)
    for width in (loaded.dim, 256):
        ours = bubs.Tagger.train(
            train, dev, loaded, epochs=epochs, projection_size=width, **SAME_TRAINING
        )
        click.echo(f"bubs, projecting to {width}: {100 * ours.evaluate(test).f1:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        loaded.save_flair(folder)
        for name, options in {"SGD, its default": {}, "Adam": ADAM}.items():
            theirs = SequenceTagger.load(train_tagger(Path(folder), train, dev, epochs, **options))
            score = bubs.span_f1(test[1], flair_tags(theirs, 32, test[0]))
            click.echo(f"Flair with {name}: {100 * score:.2f}")


if __name__ == "__main__":
    main()
