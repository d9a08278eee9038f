"""Train a tagger with the default settings, and score it in float32 and int8.

Files are CoNLL. FILE:START:STOP takes a range of a file's sentences.
"""

from typing import TypeAlias

import click

import bubs
from bubs.cli.options import Command, model_option
from bubs.tags.sequences import well_formed

Tagged: TypeAlias = tuple[list[list[str]], list[list[str]]]


def read_part(_context: object, _option: object, name: str) -> Tagged:
    path, *bounds = name.rsplit(":", 2) if name.count(":") >= 2 else (name, "", "")
    part = slice(*(int(bound) if bound else None for bound in bounds))
    sentences, tags = bubs.read_conll(path)
    return sentences[part], well_formed(tags[part])


def takes_experiment(command: Command) -> Command:
    """Add the three files, the model and the epochs."""
    command = model_option(click.option("--epochs", type=int)(command))
    for name in ("test", "dev", "train"):  # The last one added comes first.
        command = click.argument(name, callback=read_part)(command)
    return command


@click.command(help=__doc__)
@takes_experiment
@click.option("--fine-tune", is_flag=True)
def main(
    train: Tagged,
    dev: Tagged,
    test: Tagged,
    model: list[str] | None,
    epochs: int | None,
    fine_tune: bool,
) -> None:
    tagger = bubs.Tagger.train(
        train, dev, model, compute_type="int16", epochs=epochs, fine_tune=fine_tune
    )
    for compute_type in ("float32", "int8"):
        score = bubs.Tagger(tagger.model, compute_type=compute_type).evaluate(test).f1
        click.echo(f"{compute_type}: {100 * score:.2f}")


if __name__ == "__main__":
    main()
