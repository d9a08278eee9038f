"""Adds a column of vectors to a Spark data frame. Every worker needs bubs installed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bubs.engine.embedder import POOLINGS, Embedder
from bubs.engine.kernels import COMPUTE_TYPES
from bubs.errors import needs_extra, require_one_of
from bubs.models.loading import ModelSource, load_language_model
from bubs.text.tokenizers import TOKENIZERS

with needs_extra("spark"):
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import functions, types

# Spark's batches of 10,000 rows would be gigabytes of token vectors.
_ROWS_AT_ONCE = 1000

_broadcasts: dict[tuple[str, str], Any] = {}  # On the driver, by application and fingerprint.
_embedders: dict[tuple[Any, ...], Embedder] = {}  # On a worker: only the latest.


def embed(
    dataframe: Any,
    column: Any,
    model: ModelSource | None = None,
    pooling: str | None = "mean",
    *,
    output_column: str = "embedding",
    compute_type: str = "float32",
    tokenizer: str = "segtok",
) -> Any:
    """Return the data frame with one more column, from a column's name or a `Column` of strings.

    With `pooling` it holds a vector, or null for a null or blank text. With `pooling=None` it
    holds a list of `(token, start, end, vector)`, which is null for null and empty for blank.
    """
    require_one_of((*POOLINGS, None), pooling=pooling)
    require_one_of(COMPUTE_TYPES, compute_type=compute_type)
    require_one_of(TOKENIZERS, tokenizer=tokenizer)
    texts = functions.col(column) if isinstance(column, str) else column
    found = dataframe.select(texts).schema[0].dataType
    if not isinstance(found, types.StringType | types.NullType):
        raise TypeError(
            f"The column must hold strings, but is {found.simpleString()}. Cast it first."
        )
    if output_column.lower() in map(str.lower, dataframe.columns):
        raise ValueError(
            f"There is a column {output_column!r} already. Pass another output_column."
        )
    loaded, context = load_language_model(model), dataframe.sparkSession.sparkContext
    fingerprint = loaded.fingerprint
    if (context.applicationId, fingerprint) not in _broadcasts:
        _broadcasts[context.applicationId, fingerprint] = context.broadcast(loaded)
    weights = _broadcasts[context.applicationId, fingerprint]

    def add_column(batches: Iterator[Any]) -> Iterator[Any]:
        embedder = _worker_embedder(weights, fingerprint, compute_type, tokenizer)
        for batch in batches:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                rows = batch.slice(start, _ROWS_AT_ONCE)
                cells = rows[output_column].to_pylist()
                added = _pooled(embedder, cells, pooling) if pooling else _tokens(embedder, cells)
                yield rows.set_column(rows.num_columns - 1, output_column, added)

    vector = "array<float>"
    kind = vector if pooling else f"array<struct<token:string,start:long,end:long,vector:{vector}>>"
    facts = {"model": loaded.name, "fingerprint": fingerprint}
    field = types.StructField(output_column, types.DataType.fromDDL(kind), metadata=facts)
    # The new column starts as the text, so Spark's own rules resolve the name or expression.
    with_texts = dataframe.withColumn(output_column, texts.cast("string"))
    return with_texts.mapInArrow(add_column, types.StructType([*dataframe.schema, field]))


def _worker_embedder(weights: Any, fingerprint: str, compute_type: str, tokenizer: str) -> Embedder:
    threads = TaskContext.get().cpus()
    key = fingerprint, compute_type, tokenizer, threads
    if key not in _embedders:
        _embedders.clear()
        _embedders[key] = Embedder(
            weights.value, compute_type=compute_type, threads=threads, tokenizer=tokenizer
        )
    return _embedders[key]


def _pooled(embedder: Embedder, texts: list[str | None], pooling: str) -> Any:
    vectors = embedder.embed_texts([text or "" for text in texts], pooling)
    has_tokens = vectors.any(axis=1)
    return _lists(pa.array(vectors[has_tokens].ravel()), has_tokens * embedder.dim, ~has_tokens)


def _tokens(embedder: Embedder, texts: list[str | None]) -> Any:
    documents = list(embedder.embed_documents(text or "" for text in texts))
    vectors = np.concatenate([document.vectors for document in documents])
    offsets = np.concatenate([document.offsets for document in documents])
    fields = {
        "token": pa.array([token for each in documents for token in each.tokens], pa.string()),
        "start": offsets[:, 0],
        "end": offsets[:, 1],
        "vector": _lists(pa.array(vectors.ravel()), [embedder.dim] * len(vectors), None),
    }
    structs = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return _lists(structs, [len(each.tokens) for each in documents], [t is None for t in texts])


def _lists(values: Any, lengths: Any, is_null: Any) -> Any:
    bounds = pa.array(np.cumsum([0, *lengths]), pa.int32())
    mask = None if is_null is None else pa.array(is_null)
    return pa.ListArray.from_arrays(bounds, values, mask=mask)
