"""`bubs evaluate`."""

from pathlib import Path
from typing import Any

import click

from bubs.cli import options
from bubs.cli.paths import UserPath, Writing
from bubs.cli.terminal import echo_lines
from bubs.tagging.reports.writing import writer_for


@click.command(cls=Writing)
@click.argument("source", metavar="TAGGER")
@click.argument("files", nargs=-1, required=True, type=UserPath(exists=True, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=UserPath(dir_okay=False, path_type=Path),
    help="A report: .html shows the errors, .json has them as data, .conll has both tags.",
)
@options.takes_tagged_data
@options.tags_option
@options.tagger_compute_type_option
@options.threads_option
def evaluate(
    source: str,
    files: tuple[str, ...],
    output: Path | None,
    tags: list[str] | None,
    compute_type: str | None,
    threads: int | None,
    **settings: Any,
) -> None:
    """Score TAGGER on tagged FILES, in any form that `bubs train-tagger` reads."""
    if output:
        writer_for(output)  # A wrong name is refused before the work.
    tagger = options.open_tagger(source, tags, compute_type, threads)
    evaluation = tagger.evaluate(files, **settings)
    echo_lines(evaluation)
    if output:
        evaluation.save(output)
        click.echo(f"Wrote {output}", err=True)
