"""Adds a column of vectors or of spans to a Spark data frame. Every worker needs bubs installed."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from bubs.chunks import chunked
from bubs.engine.embedder import POOLINGS, Document, Embedder
from bubs.engine.kernels import COMPUTE_TYPES
from bubs.errors import needs_extra, require_one_of
from bubs.files import PathLike
from bubs.models.loading import ModelSource, load_language_model
from bubs.tagging.tagger import Tagger
from bubs.text.tokenizers import DEFAULT_SPLIT, DEFAULT_TOKENIZER, SPLITS, TOKENIZERS
from bubs.text.tokens import TokenizedText, tokenize

with needs_extra("spark"):
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import functions, types

# Spark's batches of 10,000 rows could be terabytes of token vectors.
_BYTES_AT_ONCE = 32 * 2**20
_MAX_ROW_BYTES = 2**30  # The JVM's buffers end at twice this.

_broadcasts: dict[tuple[str, str], Any] = {}  # On the driver, by application and fingerprint.
_prepared: dict[tuple[Any, ...], Any] = {}  # On a worker: only the latest.


def embed(
    dataframe: Any,
    column: Any,
    model: ModelSource | None = None,
    pooling: str | None = "mean",
    *,
    output_column: str = "embedding",
    compute_type: str = "float32",
    tokenizer: str = DEFAULT_TOKENIZER,
    split: str = DEFAULT_SPLIT,
) -> Any:
    """Add a column with the vectors of each text.

    Args:
        dataframe: A Spark data frame.
        column: The name of a column of strings, or a `Column`.
        model: The language model: a name such as `"bubs-en"`, a file, a folder, a list of these, or
            a loaded model. By default `$BUBS_MODEL`, or else Flair's `"news-fast"`. Only the driver
            needs it.
        pooling: `"mean"`, `"max"` or `"ends"` for one vector per text, or `None` for one per token.
        output_column: The new column's name.
        compute_type: `"float32"` gives Flair's numbers. `"int16"` and `"int8"` are faster, and
            slightly less exact.
        tokenizer: How raw text is split into tokens, as in `bubs.tokenize`.
        split: Which line breaks end a sentence, as in `bubs.tokenize`.

    Returns:
        The data frame with one more column. With `pooling` it holds a vector, or null for a null or
        blank text. Without, it holds a list of `(token, start, end, vector)`, which is empty for a
        blank text.

    Raises:
        TypeError: The column does not hold strings.
        ValueError: There is a column of that name already.
    """
    require_one_of((*POOLINGS, None), pooling=pooling)
    require_one_of(COMPUTE_TYPES, compute_type=compute_type)
    require_one_of(TOKENIZERS, tokenizer=tokenizer)
    require_one_of(SPLITS, split=split)
    loaded = load_language_model(model)
    options = {"compute_type": compute_type, "tokenizer": tokenizer, "split": split}
    vector = types.ArrayType(types.FloatType())
    token = types.StructType().add("token", "string").add("start", "long").add("end", "long")
    kind = vector if pooling else types.ArrayType(token.add("vector", vector))
    facts = {"model": loaded.name, "fingerprint": loaded.fingerprint}
    field = types.StructField(output_column, kind, metadata=facts)
    work: Any = partial(_pooled, pooling=pooling) if pooling else _tokens
    return _with_column(
        dataframe, column, field, (loaded, loaded.fingerprint), Embedder, options, work
    )


def tag(
    dataframe: Any,
    column: Any,
    tagger: PathLike | Tagger = "bubs-ner",
    *,
    output_column: str = "spans",
    compute_type: str | None = None,
    split: str = DEFAULT_SPLIT,
) -> Any:
    """Add a column with the spans of each text.

    Args:
        dataframe: A Spark data frame.
        column: The name of a column of strings, or a `Column`.
        tagger: A `Tagger`, or its name or file. Only the driver needs the file.
        output_column: The new column's name.
        compute_type: `"float32"`, `"int16"` or `"int8"`. By default the tagger's own.
        split: Where sentences must end, as in `Tagger.tag`.

    Returns:
        The data frame with a list of `(text, start, end, label, score)` in each row, which is null
        for a null text. Offsets count Unicode code points.

    Raises:
        TypeError: The column does not hold strings.
        ValueError: There is a column of that name already.
    """
    require_one_of(SPLITS, split=split)
    require_one_of((*COMPUTE_TYPES, None), compute_type=compute_type)
    loaded = tagger if isinstance(tagger, Tagger) else Tagger.load(tagger)
    span = types.StructType().add("text", "string").add("start", "long").add("end", "long")
    kind = types.ArrayType(span.add("label", "string").add("score", "double"))
    field = types.StructField(output_column, kind, metadata={"model": loaded.model.model_name})
    weights = loaded.model, xxh3_128_hexdigest(pickle.dumps(loaded.model))
    options = {"compute_type": compute_type or loaded.compute_type}
    return _with_column(
        dataframe, column, field, weights, Tagger, options, partial(_spans, split=split)
    )


def _with_column(
    dataframe: Any,
    column: Any,
    field: Any,
    keyed_weights: tuple[Any, str],
    kind: type,
    options: dict[str, str],
    work: Callable[..., Iterator[Any]],
) -> Any:
    """Each worker makes `kind(weights, **options)` once, and `work` turns texts into cells."""
    output_column, context = field.name, dataframe.sparkSession.sparkContext
    texts = _column_named(column, dataframe) if isinstance(column, str) else column
    found = dataframe.select(texts).schema[0].dataType
    if not isinstance(found, types.StringType | types.NullType):
        raise TypeError(
            f"The column must hold strings, but is {found.simpleString()}. Cast it first."
        )
    if output_column.lower() in map(str.lower, dataframe.columns):
        raise ValueError(
            f"There is a column {output_column!r} already. Pass another output_column."
        )
    fingerprint = keyed_weights[1]
    if (context.applicationId, fingerprint) not in _broadcasts:
        _broadcasts[context.applicationId, fingerprint] = context.broadcast(keyed_weights[0])
    weights = _broadcasts[context.applicationId, fingerprint]

    def add_column(batches: Iterator[Any]) -> Iterator[Any]:
        prepared = _on_this_worker(kind, weights, fingerprint, options)
        for batch in batches:
            cells, done = batch.columns[-1].to_pylist(), 0
            for added in work(prepared, cells):
                kept = batch.slice(done, len(added)).columns[:-1]
                yield pa.RecordBatch.from_arrays([*kept, added], batch.schema.names)
                done += len(added)

    # The new column starts as the text, so Spark's own rules resolve the name or expression.
    with_texts = dataframe.select("*", texts.cast("string").alias(output_column))
    # mapInArrow looks columns up by name, and so fails on a dot or on two of one name.
    fields = [*dataframe.schema, field]
    numbered = [
        types.StructField(str(index), each.dataType, each.nullable, each.metadata)
        for index, each in enumerate(fields)
    ]
    renamed = with_texts.toDF(*(each.name for each in numbered))
    added = renamed.mapInArrow(add_column, types.StructType(numbered))
    return added.toDF(*(each.name for each in fields))


def _column_named(name: str, dataframe: Any) -> Any:
    """A column's own name comes before a path into a struct."""
    is_own = name.lower() in map(str.lower, dataframe.columns)
    return functions.col(f"`{name.replace('`', '``')}`" if is_own else name)


def _on_this_worker(kind: type, weights: Any, fingerprint: str, options: dict[str, str]) -> Any:
    threads = TaskContext.get().cpus()
    key = fingerprint, threads, *options.values()
    if key not in _prepared:
        _prepared.clear()
        _prepared[key] = kind(weights.value, threads=threads, **options)
    return _prepared[key]


def _spans(tagger: Tagger, texts: list[str | None], split: str) -> Iterator[Any]:
    found = list(tagger.tag_texts((text or "" for text in texts), split=split))
    kinds = pa.string(), pa.int64(), pa.int64(), pa.string(), pa.float64()
    struct = pa.struct(zip(("text", "start", "end", "label", "score"), kinds, strict=True))
    spans = pa.array([vars(span) for each in found for span in each], struct)
    yield _lists(spans, list(map(len, found)), [text is None for text in texts])


def _pooled(embedder: Embedder, texts: list[str | None], pooling: str) -> Iterator[Any]:
    for chunk in chunked(texts, lambda _: 4 * embedder.dim, _BYTES_AT_ONCE):
        vectors = embedder.embed_texts([text or "" for text in chunk], pooling)
        has_tokens = vectors.any(axis=1)
        yield _lists(pa.array(vectors[has_tokens].ravel()), has_tokens * embedder.dim, ~has_tokens)


def _tokens(embedder: Embedder, texts: list[str | None]) -> Iterator[Any]:
    def tokenized(text: str | None) -> TokenizedText:
        found = tokenize(text or "", embedder.tokenizer, split=embedder.split)
        if len(found.tokens) > (limit := _MAX_ROW_BYTES // (4 * embedder.dim)):
            raise ValueError(
                f"A row can hold the vectors of {limit:,} tokens, but a text has "
                f"{len(found.tokens):,}. Cut it into several rows, or use `pooling=`."
            )
        return found

    rows = zip(texts, embedder.embed_tokenized(map(tokenized, texts)), strict=True)
    for chunk in chunked(rows, lambda row: row[1].vectors.nbytes, _BYTES_AT_ONCE):
        documents = [document for _, document in chunk]
        lengths = [len(document.tokens) for document in documents]
        yield _lists(_structs(documents), lengths, [text is None for text, _ in chunk])


def _structs(documents: list[Document]) -> Any:
    vectors = np.concatenate([document.vectors for document in documents])
    offsets = np.concatenate([document.offsets for document in documents])
    fields = {
        "token": pa.array([token for each in documents for token in each.tokens], pa.string()),
        "start": offsets[:, 0],
        "end": offsets[:, 1],
        "vector": _lists(pa.array(vectors.ravel()), [vectors.shape[1]] * len(vectors), None),
    }
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _lists(values: Any, lengths: Any, is_null: Any) -> Any:
    bounds = pa.array(np.cumsum([0, *lengths]), pa.int32())
    mask = None if is_null is None else pa.array(is_null)
    return pa.ListArray.from_arrays(bounds, values, mask=mask)
