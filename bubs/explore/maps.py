"""Interactive pictures of any vectors."""

import html
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bubs.arrays import Array
from bubs.errors import needs_extra, require_one_of
from bubs.files import PathLike, replacing
from bubs.outputs import check_output

with needs_extra("plot"):
    import plotly.graph_objects as go
    from plotly.colors import qualitative
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.metrics.pairwise import cosine_similarity

METHODS = ("pca", "tsne")
_TSNE_INPUT_DIMENSIONS = 50
_MANY_POINTS = 3000
_LONGEST_COLUMN_LABEL = 15
# From plotly's own point of view, the axes' titles are cut off.
_SCENE = {"aspectmode": "cube", "camera": {"eye": {"x": 1.7, "y": 1.7, "z": 0.9}}}


def plot(
    vectors: ArrayLike,
    labels: Sequence[object] | None = None,
    hover: Sequence[object] | None = None,
    method: str = "pca",
    dimensions: int = 2,
    *,
    color_by_component: bool = False,
    title: str = "",
    seed: int = 0,
) -> Any:
    """Draw vectors as a map, with a point for each.

    Args:
        vectors: A `(points, dim)` array.
        labels: A group for each point, which decides its colour.
        hover: A text for each point. It is shown as it is, never as markup.
        method: `"pca"`, or `"tsne"`, which is much slower.
        dimensions: 2 or 3.
        color_by_component: Colour by the next principal component, in place of labels.
        title: The figure's title.
        seed: Decides the layout.

    Returns:
        A plotly figure.

    Raises:
        ValueError: There are too few points, or both kinds of colour are asked for.
    """
    require_one_of(METHODS, method=method)
    require_one_of((2, 3), dimensions=dimensions)
    if color_by_component and labels is not None:
        raise ValueError("Colour shows either labels or a component. Pass one of the two.")
    array = _checked(vectors, labels=labels, hover=hover)
    needed = dimensions + color_by_component
    if len(array) <= needed or array.shape[1] < needed:
        raise ValueError(
            f"A map of {needed} dimensions needs {needed + 1} points of {needed} components, "
            f"but there are {len(array)} of {array.shape[1]}."
        )
    pca = PCA(
        needed if method == "pca" else min(_TSNE_INPUT_DIMENSIONS, *array.shape), random_state=seed
    )
    points = components = pca.fit_transform(array)
    names = [f"PC {n} ({share:.1%})" for n, share in enumerate(pca.explained_variance_ratio_, 1)]
    axes = names[:dimensions]
    if method == "tsne":
        tsne = TSNE(dimensions, perplexity=min(30, (len(array) - 1) / 3), random_state=seed)
        points, axes = tsne.fit_transform(components), [f"t-SNE {n + 1}" for n in range(dimensions)]

    groups = np.array(_escaped([""] * len(array) if labels is None else labels), object)
    texts = groups if hover is None else np.array(_escaped(hover), object)
    is_crowded = len(array) > _MANY_POINTS
    trace = go.Scatter3d if dimensions == 3 else go.Scattergl if is_crowded else go.Scatter
    marker = {"size": (3 if is_crowded else 9) / (dimensions - 1), "opacity": 0.8}
    figure = go.Figure(layout=_layout(title))
    members = defaultdict(list)
    for row, group in enumerate(groups):
        members[group].append(row)
    palette = qualitative.D3 if len(members) <= len(qualitative.D3) else qualitative.Dark24
    for index, (group, rows) in enumerate(members.items()):
        if color_by_component:
            color = {
                "color": components[:, dimensions],
                "colorscale": "Viridis",
                "colorbar": {"title": names[dimensions]},
            }
        else:
            color = {"color": palette[index % len(palette)]}
        figure.add_trace(
            trace(
                dict(zip("xyz", points[rows, :dimensions].T, strict=False)),
                mode="markers",
                marker=marker | color,
                name=group,
                showlegend=labels is not None,
                text=texts[rows].tolist(),
                hovertemplate="%{text}<extra></extra>",
            )
        )
    titles = {f"{axis}axis": {"title": name} for axis, name in zip("xyz", axes, strict=False)}
    return figure.update_layout({"scene": titles | _SCENE} if dimensions == 3 else titles)


def plot_similarity(
    vectors: ArrayLike, labels: Sequence[object] | None = None, *, title: str = ""
) -> Any:
    """Draw the cosines between all vectors as a heat map.

    Args:
        vectors: A `(points, dim)` array.
        labels: A name for each vector.
        title: The figure's title.

    Returns:
        A plotly figure.
    """
    array = _checked(vectors, labels=labels)
    # Numbered axes, because plotly would merge rows whose labels are equal.
    places = list(range(len(array)))
    rows = columns = {} if labels is None else {"tickvals": places, "ticktext": _escaped(labels)}
    if labels is not None and max(len(str(label)) for label in labels) > _LONGEST_COLUMN_LABEL:
        columns = {"tickvals": places}
        rows = columns | {"ticktext": [f"{text} ({n})" for n, text in enumerate(_escaped(labels))]}
    heat_map = go.Heatmap(
        z=cosine_similarity(array),
        zmin=-1,
        zmax=1,
        colorscale="RdBu_r",
        colorbar={"title": "cosine"},
        hovertemplate="%{y}<br>%{x}<br>cosine %{z:.2f}<extra></extra>",
    )
    axes = {"xaxis": columns, "yaxis": rows | {"autorange": "reversed"}}
    return go.Figure(heat_map, _layout(title) | axes)


def write_page(figure: Any, path: PathLike) -> None:
    """Write a figure as one HTML file that works offline.

    Args:
        figure: A plotly figure.
        path: The file.
    """
    with replacing(check_output(path)) as temporary:
        figure.write_html(temporary, include_plotlyjs=True, config={"displaylogo": False})


def _layout(title: str) -> dict[str, Any]:
    margin = dict.fromkeys("lrb", 20) | {"t": 50}  # Labels widen these as they need.
    return {"title": _escaped([title])[0], "template": "plotly_white", "margin": margin}


def _checked(vectors: ArrayLike, **columns: Sequence[object] | None) -> Array:
    array = np.asarray(vectors, np.float32)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"vectors must have the shape (points, dim), but have {array.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(array).all(1))):
        raise ValueError(f"vectors must be finite, but row {bad[0]} is not.")
    for name, column in columns.items():
        if column is not None and len(column) != len(array):
            raise ValueError(
                f"There are {len(array)} vectors, but {name} has {len(column)} entries."
            )
    return array


def _escaped(texts: Sequence[object]) -> list[str]:
    """plotly reads a few HTML tags and entities in every label."""
    return [html.escape(str(text), quote=False) for text in texts]
