"""A whole tagger as an ONNX graph: its embeddings, its head and Viterbi.

The character models take what they take in `onnx_graph`. Each table of word or byte-pair vectors
takes `{name}_rows` (batch, tokens, look-ups), where -1 is padding. The outputs are `tags`, which
is -1 for padding, and `scores`, both (batch, tokens).
"""

import base64
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubs.engine.head import folded
from bubs.export.onnx_graph import add_parts, describe, framed, padded
from bubs.export.onnx_nodes import Graph, numbers
from bubs.models.byte_pairs import BytePairVectors
from bubs.models.npz import unpack_reading
from bubs.models.records import LanguageModel
from bubs.models.tagger import (
    Head,
    StaticVectors,
    TaggerModel,
    Transitions,
    character_models,
    refuse_pooled,
)
from bubs.models.word_vectors import WordVectors
from bubs.tagging.texts import Prediction

_INT32 = 6  # In ONNX's list of types.


def write_tagger_onnx(tagger: TaggerModel, path: Path, compute_type: str = "float32") -> None:
    """Write the graph, with its tags, alphabets and word lists in its metadata."""
    refuse_pooled(tagger.embeddings, "An ONNX file")
    graph, model = Graph(), LanguageModel(tagger.model_name, character_models(tagger.embeddings))
    vectors: dict[Any, str] = dict(
        zip(model.parts, add_parts(graph, model, compute_type), strict=True)
    )
    static = [each for each in tagger.embeddings if isinstance(each, StaticVectors)]
    tables = {f"words{index}": each for index, each in enumerate(static)}
    for name, each in tables.items():
        look_ups = each.dim // each.table.shape[1]
        rows = graph.add_input(f"{name}_rows", "batch", "tokens", look_ups)
        vectors[each] = graph.add(
            "Reshape", graph.add("Gather", graph.add_table(each.table), rows), numbers(0, 0, -1)
        )
    if model.parts:
        marks = f"{model.part_names()[0]}_positions"
    else:
        marks = graph.add("ReduceMax", "words0_rows", axes=[2], keepdims=0)

    # From here to the outputs, tokens come before the batch.
    is_token = graph.add("Transpose", graph.add("GreaterOrEqual", marks, numbers(0)))
    stacked = graph.add("Concat", *(vectors[each] for each in tagger.embeddings), axis=2)
    stacked = graph.add("Transpose", stacked, perm=[1, 0, 2])
    scores = _add_head(graph, folded(tagger.head), stacked, is_token)
    if tagger.head.crf:
        tags, scores = _add_viterbi(graph, tagger.head.crf, scores, is_token)
    else:
        tags = graph.add("ArgMax", scores, axis=2, keepdims=0)
    confidences = graph.add("ReduceMax", graph.add("Softmax", scores), axes=[2], keepdims=0)
    for name, values, filler in [
        ("tags", tags, np.int64(-1)),
        ("scores", confidences, np.float32(0)),
    ]:
        graph.add("Transpose", graph.add("Where", is_token, values, np.array(filler)), output=name)
        graph.add_output(name, type(filler), "batch", "tokens")
    facts = {
        "tags": json.dumps(tagger.head.tags),
        "tables": json.dumps({name: _pack_table(each) for name, each in tables.items()}),
        "tokenizer": tagger.tokenizer,
    }
    graph.save(path, describe(model, compute_type) | facts)


def onnx_tagger(session: Any) -> Callable[[list[list[str]]], list[Prediction]]:
    """Return a function that runs an ONNX Runtime session of such a graph on one batch.

    It takes token lists, and returns each one's tags and confidences. Every row costs as much as
    the one with the most characters.
    """
    metadata = session.get_modelmeta().custom_metadata_map
    names = json.loads(metadata["tags"])
    readings = list(map(unpack_reading, json.loads(metadata["readings"]).values()))
    tables = list(map(_unpack_table, json.loads(metadata["tables"]).values()))
    inputs = [each.name for each in session.get_inputs()]

    def predict(sentences: list[list[str]]) -> list[Prediction]:
        if not sentences:
            return []
        arrays = framed(readings, sentences)
        for table in tables:
            arrays.append(np.atleast_3d(padded(list(map(table.rows_of, sentences)), -1)))
        tags, scores = session.run(["tags", "scores"], dict(zip(inputs, arrays, strict=True)))
        return [
            ([names[code] for code in tags[row, :count]], scores[row, :count].tolist())
            for row, count in enumerate(map(len, sentences))
        ]

    return predict


def _add_head(graph: Graph, head: Head, values: str, is_token: str) -> str:
    if head.reprojection:
        values = graph.add_linear(head.reprojection, values)
    if head.layers:
        counts = graph.add("Cast", is_token, to=_INT32)
        counts = graph.add("ReduceSum", counts, numbers(0), keepdims=0)
        lengths = graph.add("Max", counts, np.array(1, np.int32))  # For a blank row.
    for forward, backward in head.layers:
        first = graph.add_recurrent(forward, values, lengths)
        second = graph.add_recurrent(backward, values, lengths, "reverse")
        values = graph.add("Concat", first, second, axis=2)
    return graph.add_linear(head.scores, values)


def _add_viterbi(graph: Graph, crf: Transitions, scores: str, is_token: str) -> tuple[str, str]:
    """Return the best path, and for each token and tag the best score of a path that ends there."""
    row = "batch", len(crf.start)
    shape = graph.add("Shape", scores, start=1)

    def floats(body: Graph) -> str:
        return body.add_input(body.name("input"), *row, dtype=np.float32)

    # The state is the best score of reaching each tag. Padding comes last, and changes nothing.
    ahead = Graph(graph)
    best = ahead.add("Add", floats(ahead), floats(ahead))
    paths = ahead.add("Add", ahead.add("Unsqueeze", best, numbers(2)), crf.pairs)
    ahead.add_output(ahead.add("ReduceMax", paths, axes=[1], keepdims=0), np.float32, *row)
    ahead.add_output(ahead.add("Identity", best), np.float32, *row)
    best = _add_scan(graph, ahead, graph.add("Expand", crf.start, shape), [scores], 0)

    # The state is the score of going on from each tag: to the tag chosen next, or to the end.
    back = Graph(graph)
    chosen = back.add("ArgMax", back.add("Add", floats(back), floats(back)), axis=1, keepdims=0)
    goes_on = back.add("Unsqueeze", back.add_input("is_token", "batch", dtype=np.bool_), numbers(1))
    onward = back.add("Where", goes_on, back.add("Gather", crf.pairs.T, chosen), crf.end)
    back.add_output(onward, np.float32, *row)
    back.add_output(back.add("Identity", chosen), np.int64, "batch")
    return _add_scan(graph, back, graph.add("Expand", crf.end, shape), [best, is_token], 1), best


def _add_scan(graph: Graph, body: Graph, state: str, inputs: list[str], direction: int) -> str:
    return graph.add(
        "Scan",
        state,
        *inputs,
        output=[graph.name("state"), graph.name("scan")],
        body=body.proto(graph.name("body")),
        num_scan_inputs=len(inputs),
        scan_input_directions=[direction] * len(inputs),
        scan_output_directions=[direction],
    )


def _pack_table(table: StaticVectors) -> dict[str, Any]:
    last_row = {"last_row": len(table.table) - 1}
    if isinstance(table, WordVectors):
        return last_row | {"rows": table.rows}
    model = base64.b64encode(table.model).decode()
    return last_row | {"sentencepiece": model, "zeroes_digits": table.zeroes_digits}


def _unpack_table(packed: Mapping[str, Any]) -> StaticVectors:
    """Undo `_pack_table`, with a table that has no columns: the graph holds those."""
    table = np.zeros((packed["last_row"] + 1, 0), np.float32)
    if "rows" in packed:
        return WordVectors(packed["rows"], table)
    return BytePairVectors(
        base64.b64decode(packed["sentencepiece"]), table, packed["zeroes_digits"]
    )
