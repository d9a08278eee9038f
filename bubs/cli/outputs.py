"""The one guard of every command's output: it replaces no input, and no model by other data."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from bubs.models.locations import holds_model, paths_of
from bubs.readers.sources import files_in

_MODEL_PARAMETERS = ("model", "names", "source", "also", "start_from")


class Writing(click.Command):
    """A command whose `output` may be neither something that it reads, nor a model.

    Its inputs are the parameters of type `click.Path`, with the files in any folder among them,
    the parameters that name models, and standard input.
    """

    writes_model = False

    def invoke(self, ctx: click.Context) -> Any:
        output = ctx.params["output"]
        target = Path(os.path.realpath(output or "."))  # Where it would be written.
        if output and str(output) != "-" and (os.path.isfile(target) or os.path.isdir(target)):
            if any(path.exists() and path.samefile(target) for path in self._inputs(ctx, target)):
                raise click.UsageError(f"{output} is also an input. Name another output.", ctx)
            if not self.writes_model and holds_model(target):
                raise click.UsageError(f"{output} holds a model. Name another output.", ctx)
        return super().invoke(ctx)

    def _inputs(self, ctx: click.Context, target: Path) -> Iterator[Path]:
        yield Path("/dev/stdin")
        for parameter in self.params:
            name = parameter.name or ""
            kinds = getattr(parameter.type, "types", [parameter.type])
            values = list(_flattened(ctx.params.get(name)))
            if name == "model" and not values and not ctx.params.get("names"):
                values = list(_flattened(os.environ.get("BUBS_MODEL")))
            if name in _MODEL_PARAMETERS:
                yield from (path for value in values for path in paths_of(value))
            elif name != "output" and any(isinstance(kind, click.Path) for kind in kinds):
                yield from map(Path, values)
                if target.is_file():
                    yield from files_in(values)


class WritingModel(Writing):
    """A command whose output is a model, and may replace one that it does not read."""

    writes_model = True


def _flattened(value: Any) -> Iterator[str]:
    if isinstance(value, list | tuple):
        yield from (leaf for each in value for leaf in _flattened(each))
    elif value and isinstance(value, str | os.PathLike):
        yield os.fspath(value)
