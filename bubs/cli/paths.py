"""Paths on the command line, and the commands whose output is checked before they start."""

import os
from typing import Any

import click

from bubs.models.names import model_paths
from bubs.outputs import LANGUAGE_MODEL, TAGGER, check_output

_MODEL_PARAMETERS = ("model", "names", "source", "also", "start_from")


class UserPath(click.Path):
    """A path in which `~` is the home folder, also where no shell expands it: `--train=~/a`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


class Writing(click.Command):
    """A command whose `output` goes through `check_output`.

    Its inputs are the parameters that are paths, those that name models, and standard input.
    """

    kinds: tuple[str, ...] = ()

    def invoke(self, ctx: click.Context) -> Any:
        output = ctx.params["output"]
        if output and str(output) != "-":
            try:
                check_output(output, *self._inputs(ctx), kinds=self.kinds, may_be_folder=True)
            except (ValueError, FileExistsError) as error:
                raise click.UsageError(str(error), ctx) from error
        return super().invoke(ctx)

    def _inputs(self, ctx: click.Context) -> list[Any]:
        inputs: list[Any] = ["/dev/stdin"]
        if "model" in ctx.params and not (ctx.params["model"] or ctx.params.get("names")):
            inputs.append(model_paths(None))
        for parameter in self.params:
            value = ctx.params.get(parameter.name or "")
            if not value or parameter.name == "output":
                continue
            if parameter.name in _MODEL_PARAMETERS:
                inputs.append(model_paths(value))
            elif isinstance(parameter.type, click.Path):
                inputs += value if parameter.multiple else [value]
        return inputs


class WritingModel(Writing):
    """A command whose output is a model, and may replace one that it does not read."""

    kinds = (LANGUAGE_MODEL, TAGGER)
