"""The command group, and how it reports errors and warnings."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bubs import __version__
from bubs.cli.distill import distill
from bubs.cli.embed import embed
from bubs.cli.evaluate import evaluate
from bubs.cli.explore import plot, senses
from bubs.cli.models import convert, download, models, verify
from bubs.cli.tagging import tag
from bubs.cli.terminal import printable_lines, with_flags
from bubs.cli.train_lm import train_lm
from bubs.cli.train_tagger import train_tagger
from bubs.errors import BubsError, BubsWarning


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # For what the locale cannot show.

        def worded(message: object) -> str:
            command = self.commands.get(ctx.invoked_subcommand or "")
            return printable_lines(with_flags(str(message), command))

        def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
            click.echo(f"Warning: {worded(message)}", err=True)

        with warnings.catch_warnings(), _ending_tidily():
            warnings.simplefilter("once", BubsWarning)
            warnings.showwarning = show_warning
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when a reader such as `head` has left.
            except (BubsError, ValueError, OSError) as error:
                raise click.ClickException(worded(error)) from error


class _Ended(KeyboardInterrupt):
    """A signal asked the process to end."""


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, so that no temporary file stays."""

    def end(number: int, _: object) -> None:
        raise _Ended(number)

    ending = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    unclaimed = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        unclaimed = []  # Only the main thread may set a handler.
    for number in unclaimed:
        signal.signal(number, end)
    try:
        yield
    except _Ended as ended:
        raise SystemExit(128 + ended.args[0]) from None
    finally:
        for number in unclaimed:
            signal.signal(number, signal.SIG_DFL)


@click.group(
    cls=_Group,
    commands=[
        embed,
        tag,
        evaluate,
        senses,
        plot,
        train_lm,
        train_tagger,
        distill,
        models,
        download,
        convert,
        verify,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="bubs")
def main() -> None:
    """Flair's contextual string embeddings, without PyTorch."""
