"""Text for a terminal: users' text made safe, and messages that name flags, not arguments."""

import re

import click


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_lines(text: str) -> str:
    """Like `printable`, but keep the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def echo_lines(text: object) -> None:
    """Print a table that holds users' text."""
    click.echo(printable_lines(str(text)))


def with_flags(message: str, command: click.Command | None) -> str:
    """Write the arguments that a message names, as in `resume=True`, as the command's flags."""
    flags = _flags_by_argument(command) if command else {}

    def as_flag(argument: re.Match[str]) -> str:
        name, value = argument.groups()
        if name not in flags:
            return argument[0]
        if value in ("", "True"):
            return flags[name]
        return flags[name] + " " + value.strip("'\"")

    message = message.replace("`bubs.read_word_vectors(encoding=)`", "--word-vectors-encoding")
    return re.sub(r"`(\w+)=([^`]*)`", as_flag, message)


def _flags_by_argument(command: click.Command) -> dict[str | None, str]:
    flags: dict[str | None, str] = {}
    for option in command.params:
        if isinstance(option, click.Option):
            flag = max(option.opts, key=len)
            flags[option.name] = flag
            flags[flag.removeprefix("--").replace("-", "_")] = flag
    if "model" in flags:
        flags.setdefault("start_from", "--model")
    return flags
