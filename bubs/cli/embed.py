"""`bubs embed`."""

import click

from bubs.cli.documents import takes_documents
from bubs.cli.options import takes_embedder
from bubs.cli.paths import Writing
from bubs.cli.terminal import printable
from bubs.corpus.blocks import Job
from bubs.corpus.writing import SHARD_ROWS, write_vectors
from bubs.engine.embedder import POOLINGS, Embedder
from bubs.readers.documents import Documents

_ROWS_SHOWN = 12
_COMPONENTS_SHOWN = 4


@click.command(cls=Writing)
@takes_documents
@takes_embedder
@click.option("-o", "--output", help="FILE.npz, FILE.parquet, or a folder for shards.")
@click.option("--pooling", type=click.Choice(POOLINGS), help="Give one vector per document.")
@click.option("--dtype", type=click.Choice(["float32", "float16"]), default="float32")
@click.option("--shard-size", type=click.IntRange(1), default=SHARD_ROWS, help="Vectors per shard.")
@click.option("--resume", is_flag=True, help="Finish an interrupted run into a folder.")
def embed(
    documents: Documents,
    embedder: Embedder,
    output: str | None,
    pooling: str | None,
    dtype: str,
    shard_size: int,
    resume: bool,
) -> None:
    """Turn text into vectors.

    FILES are text (a document to a line), CoNLL, CSV, TSV or JSON Lines, plain or compressed,
    or folders of them. Without -o, print a summary.
    """
    job = Job(documents, embedder, pooling, dtype)
    if output is None:
        if resume:
            raise click.UsageError("--resume needs the folder of the run, as -o FOLDER.")
        _summarize(job)
    else:
        write_vectors(job, output, resume=resume, shard_rows=shard_size)
        click.echo(f"Wrote {output}", err=True)


def _summarize(job: Job) -> None:
    documents = tokens = 0
    for record in job.documents:
        documents += 1
        tokens += len(record.tokenized(job.embedder.tokenizer, job.embedder.split).tokens)
    model, total = job.embedder.model, documents if job.pooling else tokens
    click.echo(
        f"model      {printable(model.name)} ({model.fingerprint}), {job.embedder.compute_type}"
    )
    click.echo(f"documents  {documents:,}\ntokens     {tokens:,}")
    click.echo(f"vectors    ({total}, {model.dim}) {job.dtype}\n")
    shown = 0
    for block, _ in job.blocks(size=_ROWS_SHOWN):
        for row in range(min(len(block), _ROWS_SHOWN - shown)):
            label = f"{block.document[row]:>3}"
            if block.tokens is not None and block.offsets is not None:
                label += "  {:>4}-{:<4} {:<16}".format(
                    *block.offsets[row], printable(block.tokens[row])
                )
            numbers = " ".join(f"{value:7.4f}" for value in block.vectors[row, :_COMPONENTS_SHOWN])
            click.echo(f"{label}  {numbers} ...")
            shown += 1
        if shown == _ROWS_SHOWN:
            break
    more = f"... and {total - shown:,} more. " if total > shown else ""
    click.echo(f"\n{more}Save the vectors with -o FILE.npz.")
