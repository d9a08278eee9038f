"""Write TAGGER as it is bundled: in float16, and without its language model if that is bundled."""

from dataclasses import replace
from pathlib import Path

import click

from bubs.models.tagger import write_tagger
from bubs.tagging.loading import load_tagger


@click.command(help=__doc__)
@click.argument("tagger")
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--name-types", help="The types that are names, separated by commas.")
def main(tagger: str, output: Path, name_types: str | None) -> None:
    model = load_tagger(tagger)
    if name_types is not None:
        model = replace(model, name_types=tuple(name_types.split(",")))
    write_tagger(model, output, is_bundled=True)


if __name__ == "__main__":
    main()
