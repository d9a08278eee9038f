"""Runs a job into the kind of output that its path names, and reports on the way."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bubs.engine.embedder import CHUNK_TOKENS
from bubs.models.archive import has_header
from bubs.tasks.corpus_runs.blocks import Job, Position, survey
from bubs.tasks.corpus_runs.shards import ShardWriter
from bubs.tasks.corpus_runs.vectors import Vectors, concatenate, write_npz

SHARD_ROWS = 32_768


def write_vectors(
    job: Job, output: str, *, resume: bool = False, shard_rows: int = SHARD_ROWS
) -> None:
    """Embed into `.npz`, `.parquet`, or a folder of shards."""
    path = Path(output)
    kind = "" if path.is_dir() or output.endswith(("/", os.sep)) else path.suffix.lower()
    if kind not in (".npz", ".parquet", "") or output == "-":
        raise ValueError(
            f"The output must be a .npz file, a .parquet file or a folder/, not {output}."
        )
    if resume and kind:
        raise ValueError(f"Only a folder of shards can be resumed, and {output} is one file.")
    if kind and has_header(path):
        raise FileExistsError(f"{output} holds a model, which vectors must not replace.")
    found = survey(job.documents)
    rows = found.documents if job.pooling else found.rough_tokens
    size = tqdm.format_sizeof(rows * job.embedder.dim * np.dtype(job.dtype).itemsize, "B")
    print(
        f"{found.documents:,} documents: expect about {rows:,} vectors of "
        f"{job.embedder.dim}, {size}.",
        file=sys.stderr,
    )

    def blocks(start: Position, size: int = CHUNK_TOKENS) -> Iterator[tuple[Vectors, Position]]:
        with tqdm(total=found.documents, initial=start[0], unit=" documents", delay=2) as bar:
            for block, following in job.blocks(start, size):
                bar.update(following[0] - bar.n)
                yield block, following
            bar.update(found.documents - bar.n)

    only_rows = (block for block, _ in blocks((0, 0)))
    if kind == ".npz":
        write_npz(path, concatenate([job.no_rows(), *only_rows]))
    elif kind == ".parquet":
        from bubs.tasks.corpus_runs.parquet import write_parquet

        write_parquet(path, job.no_rows(), only_rows)
    else:
        writer = ShardWriter(path, job, found.signature, resume)
        writer.write(blocks(writer.start, min(shard_rows, CHUNK_TOKENS)), shard_rows)
