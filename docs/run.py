"""Run the code in the manual's pages: `python -m docs.run PAGE...` writes what it prints into them.

A page runs in an empty folder that has the repository's `examples/data`. A `text` block directly
after some code is that code's output. Each Python block starts afresh, except in a tutorial.
"""

import io
import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click

from bubs.cli.main import main as bubs_command

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = {"tutorial-annotations.md": ROOT / "examples/annotations.ipynb"}

_BLOCK = re.compile(
    r"(?sm)^(<!-- (?:sketch|run by \S+) -->\n)?```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?"
)


class Block(NamedTuple):
    language: str
    code: str
    output: str | None
    output_place: tuple[int, int]


def blocks_of(page: Path) -> list[Block]:
    """Return the blocks that are not marked as a sketch, or as run by something else."""
    found = _BLOCK.finditer(page.read_text("utf-8"))
    return [Block(each[2], each[3], each[4], each.span(4)) for each in found if not each[1]]


def run(page: Path, blocks: list[Block]) -> Iterator[str]:
    """Run blocks in the current folder, and yield what each printed."""
    shutil.copytree(ROOT / "examples/data", "examples/data")
    names: dict[str, Any] = {}
    for block in blocks:
        assert block.language in ("python", "sh"), f"Mark this as a sketch: {block.code}"
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with redirect_stdout(printed):
            if block.language == "python":
                names = names if page.name.startswith("tutorial") else {}
                exec(compile(block.code, str(page), "exec"), names)
            for line in (
                block.code.replace("\\\n", " ").splitlines() if block.language == "sh" else ()
            ):
                program, *arguments = shlex.split(line, comments=True)
                assert program == "bubs", f"Mark this as a sketch: {line}"
                bubs_command(arguments, standalone_mode=False)
        printed.seek(0)
        yield printed.read()


def as_notebook(page: Path) -> dict[str, Any]:
    """Return a page as a Jupyter notebook, without outputs."""
    cells: list[dict[str, Any]] = []
    text = re.sub(r"(?sm)^```text\n.*?^```\n|^<!--.*?-->\n", "", page.read_text("utf-8"))
    text = re.sub(r"\]\((?!http)", "](../docs/", text)
    code: dict[str, Any] = {"cell_type": "code", "execution_count": None, "outputs": []}
    for index, piece in enumerate(re.split(r"(?sm)^```python\n(.*?)^```\n", text)):
        kind = code if index % 2 else {"cell_type": "markdown"}
        cells += [{**kind, "metadata": {}, "source": piece.strip()}] * bool(piece.strip())
    # Jupyter starts in the notebook's own folder.
    start = (
        'import os\n\nif os.path.isdir("data"):\n    os.chdir("..")  # To the root of the clone.'
    )
    cells.insert(1, {**code, "metadata": {}, "source": start})
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}


@click.command(help=__doc__)
@click.argument("pages", nargs=-1, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option(
    "--keep", type=click.Path(resolve_path=True), help="A folder for the files they write."
)
def main(pages: tuple[Path, ...], keep: str | None) -> None:
    for page in pages:
        text, blocks = page.read_text("utf-8"), blocks_of(page)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            outputs = list(run(page, blocks))
            os.chdir(ROOT)
            if keep:
                shutil.copytree(folder, keep, dirs_exist_ok=True)
        for block, output in reversed(list(zip(blocks, outputs, strict=True))):
            if block.output is not None:
                text = text[: block.output_place[0]] + output + text[block.output_place[1] :]
        page.write_text(text, "utf-8")
        if page.name in NOTEBOOKS:
            NOTEBOOKS[page.name].write_text(json.dumps(as_notebook(page), indent=1) + "\n")


if __name__ == "__main__":
    main()
