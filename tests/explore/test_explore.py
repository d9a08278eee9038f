import json

import numpy as np
import pytest

import bubs
from bubs import explore
from tests.support import PAIR, assert_close

TEXTS = [
    "The Bank closed. No banks here.",
    "We sat on the  bank of a river </script><b>by</b> the bank.",
    "A bank lent us money.",
    "The bank is far.",
]


@pytest.fixture(scope="module")
def embedder():
    return bubs.Embedder(PAIR)


def planted_uses(sizes):
    """Uses around one centre per sense, under a large direction that all share."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(sizes), 40))
    return [
        explore.Use(str(sense), 0, 1, np.float32(50 + centres[sense] + rng.normal(0, 0.3, 40)))
        for sense, size in enumerate(sizes)
        for _ in range(size)
    ]


def test_uses_have_exact_offsets_and_their_vectors(embedder):
    uses = explore.find_uses("bank", TEXTS, embedder)
    assert [use.text[use.start : use.end] for use in uses] == ["Bank"] + ["bank"] * 4
    assert_close(uses[3].vector, embedder.embed_document(TEXTS[2]).vectors[1])
    assert uses[3].in_context(5) == uses[3].in_context(7) == "A [bank] lent"
    assert len(explore.find_uses("café", ["A Café", "A cafe\u0301", "A cafe"], embedder)) == 2
    with pytest.raises(ValueError, match="'ban' never occurs"):
        explore.find_uses("ban", TEXTS, embedder)


def test_senses_are_found_counted_and_ranked():
    uses = planted_uses([5, 12, 8])
    groups = explore.senses(uses)
    assert [[use.text for use in group] for group in groups] == [["1"] * 12, ["2"] * 8, ["0"] * 5]
    assert len(explore.senses(uses, 2)) == 2
    ranked = explore.nearest(uses[0], uses)
    assert [use.text for use, _ in ranked[:4]] == ["0"] * 4
    assert ranked[3][1] > 0.5 > ranked[4][1]
    with pytest.raises(ValueError, match="3 senses need as many different uses, but there are 2"):
        explore.senses(uses[:2] * 4, 3)


def test_static_vectors(embedder):
    alone = explore.static_table(["don't", "bank"], embedder)
    assert_close(alone.vectors, np.concatenate(embedder.embed_tokens([["don't"], ["bank"]])))
    table, uses = explore.static_table(TEXTS, embedder), explore.find_uses("bank", TEXTS, embedder)
    row = table.words.index("bank")
    assert table.counts[row] == 4
    assert_close(table.vectors[row], np.mean([use.vector for use in uses[1:]], axis=0))


def test_contextuality_is_relative_to_all_tokens(embedder):
    texts = ["same old", "same old", "an old", "so old"]
    vectors = np.concatenate([each.vectors for each in embedder.embed_documents(texts)])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    squares = np.linalg.svd(vectors)[1] ** 2
    found = explore.contextuality(texts, embedder, min_uses=2)
    assert_close(
        found["same"], [2, 1 - ((units @ units.T).sum() - 8) / 56, 1 - squares[0] / squares.sum()]
    )
    assert found["old"].self_similarity < found["same"].self_similarity


@pytest.mark.parametrize(("method", "dimensions"), [("pca", 2), ("pca", 3), ("tsne", 2)])
def test_maps(method, dimensions):
    uses = planted_uses([4, 4])
    vectors, labels = [use.vector for use in uses], [f"<{use.text}>" for use in uses]
    figure = explore.plot(vectors, labels, ["<b>&"] * 8, method, dimensions)
    assert [trace.name for trace in figure.data] == ["&lt;0&gt;", "&lt;1&gt;"]
    assert figure.data[0].text == ("&lt;b&gt;&amp;",) * 4
    axes = figure.layout.scene if dimensions == 3 else figure.layout
    if method == "pca":
        assert float(axes.xaxis.title.text.removeprefix("PC 1 (").removesuffix("%)")) > 50
        assert (np.sign(figure.data[0].x) == -np.sign(figure.data[1].x)).all()
    coloured = explore.plot(vectors, method=method, dimensions=dimensions, color_by_component=True)
    assert coloured.data[0].marker.colorbar.title.text.startswith(f"PC {dimensions + 1}")
    with pytest.raises(ValueError, match=f"needs {dimensions + 1} points"):
        explore.plot(vectors[:2], dimensions=dimensions)


def test_a_heat_map_keeps_rows_with_equal_labels():
    figure = explore.plot_similarity([[1, 0], [0, 2], [3, 0]], ["a", "b", "a"])
    assert_close(figure.data[0].z, [[1, 0, 1], [0, 1, 0], [1, 0, 1]])
    assert figure.layout.xaxis.ticktext == ("a", "b", "a")


def test_the_senses_command(cli, pair_file):
    def run(*arguments, **options):
        return cli("senses", *arguments, "--model", pair_file, stdin="\n".join(TEXTS), **options)

    rows = [json.loads(line) for line in run("bank", "--senses", 3, "--json").stdout.splitlines()]
    assert [row["text"][row["start"] : row["end"]].lower() for row in rows] == ["bank"] * 5
    assert {row["sense"] for row in rows} == {1, 2, 3}
    assert "A [bank] lent us money." in run("bank").stdout
    assert "never occurs" in run("cat", fails=True).stderr
    assert "splits it into ['The', 'bank']" in run("The bank", fails=True).stderr
    assert "two contexts" in run("money", fails=True).stderr
    options = ["--id-column", "id", "--json", "--model", pair_file]
    lines = cli("senses", "a", *options, stdin="id,text\n07,a b\n8,b a").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["07", "8"]


@pytest.mark.parametrize(
    "kind", [[], ["--word", "bank"], ["--sentences"], ["--vocabulary"]], ids=str
)
def test_the_plot_command_writes_one_inert_page(cli, pair_file, tmp_path, kind):
    cli("plot", *kind, "--model", pair_file, "-o", tmp_path / "map.html", stdin="\n".join(TEXTS))
    page = (tmp_path / "map.html").read_text("utf-8")
    data = page[page.rindex("Plotly.newPlot") :]
    assert "&lt;" in data
    assert (data.count("</script>"), data.count("<b>"), page.count("<script src")) == (1, 0, 0)
