"""Runs a job into the kind of output that its path names, and reports on the way."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bubs.chunks import CHUNK_TOKENS
from bubs.corpus.blocks import Job, Position
from bubs.corpus.shards import ShardWriter, require_usable
from bubs.corpus.survey import Survey
from bubs.corpus.vectors import Vectors, concatenate, write_npz
from bubs.files import locked, user_path
from bubs.outputs import report_no_text

SHARD_ROWS = 32_768
_IN_PIECES = "A .npz file is written at once. Write to a folder/ or to a .parquet file instead."


def write_vectors(
    job: Job, output: str, *, resume: bool = False, shard_rows: int = SHARD_ROWS
) -> None:
    """Embed into `.npz`, `.parquet`, or a folder of shards."""
    path = user_path(output)
    kind = "" if path.is_dir() or output.endswith(("/", os.sep)) else path.suffix.lower()
    if kind not in (".npz", ".parquet", "") or output == "-":
        raise ValueError(
            f"The output must be a .npz file, a .parquet file or a folder/, not {output}."
        )
    if resume and kind:
        raise ValueError(f"Only a folder of shards can be resumed, and {output} is one file.")
    if not kind:
        with locked(path):
            require_usable(path, resume)
            survey = _announced_survey(job, path)
            writer = ShardWriter(path, job, survey)
            size = min(shard_rows, CHUNK_TOKENS)
            writer.write(_blocks(writer.job, survey, writer.start, size), shard_rows)
        return
    survey = _announced_survey(job, path, is_held_whole=kind == ".npz")
    blocks = (block for block, _ in _blocks(job, survey, (0, 0), CHUNK_TOKENS))
    if kind == ".npz":
        try:
            write_npz(path, concatenate([job.no_rows(), *blocks]))
        except MemoryError as error:
            raise ValueError(f"The vectors do not fit in memory. {_IN_PIECES}") from error
    else:
        from bubs.corpus.parquet import write_parquet

        write_parquet(path, job.no_rows(), blocks)


def _announced_survey(job: Job, output: Path, is_held_whole: bool = False) -> Survey:
    survey = Survey(job.documents)
    if not survey.rough_tokens:
        report_no_text(output)
    rows = survey.documents if job.pooling else survey.rough_tokens
    size = tqdm.format_sizeof(total := rows * job.embedder.dim * np.dtype(job.dtype).itemsize, "B")
    if is_held_whole and not _fits_in_memory(2 * total):  # The blocks, and then all as one array.
        raise ValueError(f"About {size} of vectors would not fit in memory twice. {_IN_PIECES}")
    print(
        f"{survey.documents:,} documents: expect about {rows:,} vectors of "
        f"{job.embedder.dim}, {size}.",
        file=sys.stderr,
    )
    return survey


def _fits_in_memory(size: float) -> bool:
    """Ask for the memory, which takes none until it is written to."""
    try:
        np.empty(int(size), np.uint8)
    except (MemoryError, ValueError):
        return False
    return True


def _blocks(
    job: Job, survey: Survey, start: Position, size: int
) -> Iterator[tuple[Vectors, Position]]:
    with tqdm(total=survey.documents, initial=start[0], unit=" documents", delay=2) as bar:
        for block, following in job.blocks(start, size, survey):
            bar.update(following[0] - bar.n)
            yield block, following
        bar.update(survey.documents - bar.n)
