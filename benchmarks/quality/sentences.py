"""Score where sentences end, in paragraphs that are rebuilt from a treebank's comments.

Each FILE has `# text =` lines. A paragraph begins at `# newpar` or `# newdoc`, or where the
document's number in PUD's `# sent_id` changes. A paragraph's own end is not counted.
"""

import re
from itertools import accumulate
from pathlib import Path

import click

from bubs.text.tokens import tokenize


def paragraphs_in(path: Path) -> list[list[str]]:
    paragraphs: list[list[str]] = [[]]
    document = None
    for line in path.read_text("utf-8").split("\n"):
        found = re.match(r"# sent_id = ([nw]\d{5})", line)
        if line.startswith(("# newpar", "# newdoc")) or (found and found[1] != document):
            paragraphs.append([])
        document = found[1] if found else document
        if line.startswith("# text = "):
            paragraphs[-1].append(line.removeprefix("# text = "))
    return list(filter(None, paragraphs))


def boundary_f1(paragraphs: list[list[str]], tokenizer: str) -> float:
    correct = total = 0
    for sentences in paragraphs:
        gold = set(accumulate(len(each) + 1 for each in sentences[:-1]))
        text = tokenize(" ".join(sentences), tokenizer)
        found = {text.offsets.item(each.start, 0) for each in text.sentences[1:]}
        correct, total = correct + len(gold & found), total + len(gold) + len(found)
    return 200 * correct / total


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    for path in files:
        for tokenizer in ("graph", "segtok", "nltk"):
            click.echo(
                f"{path.name}, {tokenizer}: {boundary_f1(paragraphs_in(path), tokenizer):.2f}"
            )


if __name__ == "__main__":
    main()
