"""The manual's code runs as written, and prints what the manual shows."""

import json
import re

import pytest

from docs.run import NOTEBOOKS, Block, as_notebook, blocks_of, run
from tests.support import ROOT

PAGES = [page for each in ("*.md", "docs/*.md", "weights/*.md") for page in sorted(ROOT.glob(each))]


def without_numbers(text):
    """Scores vary a little between CPUs and between releases of Keras."""
    return re.sub(r"-?\d+(\.\d+)?", "0", text).split()


@pytest.mark.usefixtures("eagerly")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page,
            id=str(page.relative_to(ROOT)),
            marks=[pytest.mark.traced] * page.stem.startswith(("tutorial", "deployment")),
        )
        for page in PAGES
        if blocks_of(page)
    ],
)
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = blocks_of(page)
    if page.name in NOTEBOOKS:  # Its notebook has the same code, and runs in its place.
        notebook = json.loads(NOTEBOOKS[page.name].read_text("utf-8"))
        assert notebook == as_notebook(page), "Run python -m docs.run on the page."
        cells = [each["source"] for each in notebook["cells"] if each["cell_type"] == "code"]
        outputs = [None, *(block.output for block in blocks)]
        blocks = [Block("python", *pair, (0, 0)) for pair in zip(cells, outputs, strict=True)]
    for block, printed in zip(blocks, run(page, blocks), strict=True):
        if block.output is not None:
            assert without_numbers(printed) == without_numbers(block.output)
