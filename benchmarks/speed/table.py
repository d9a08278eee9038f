"""The benchmark's one table."""

from collections.abc import Iterator
from statistics import median
from typing import TypeAlias

from bubs.arrays import Array
from bubs.engine.verification import agreement

Runs: TypeAlias = dict[str, list[dict[str, float]]]  # Each system's figures, round by round.

_HEADER = (
    "| work | system | rate | times the peer (range) | peak MB | above imports | against Flair |\n"
    "|---|---|--:|--:|--:|--:|---|"
)


def compared(found: Array, expected: Array) -> str:
    """Say how close a system's tags or vectors are to Flair's."""
    if found.dtype.kind == "U":
        return f"{(found == expected).mean():.2%} of tags"
    error = agreement(found, expected)
    if error.largest_error <= 1e-4:
        return f"within {error.largest_error:.0e}"
    return f"cosine {error.mean_cosine:.5f}, lowest {error.lowest_cosine:.5f}"


def lines(
    runs: Runs, errors: dict[str, str], tokens: int, raw_tokens: int, alone: int
) -> Iterator[str]:
    """Yield Markdown. A ratio is to the best of Flair in float32, or of spaCy, in its round."""
    yield _HEADER
    works = dict.fromkeys(key for each in runs.values() for key in each[0] if "memory" not in key)
    for work in works:
        times = {
            name: [run[work] for run in each] for name, each in runs.items() if work in each[0]
        }
        peers = [each for name, each in times.items() if name.startswith(("Flair,", "spaCy,"))]
        best = list(map(min, zip(*(peers or times.values()), strict=True)))
        for index, (name, seconds) in enumerate(times.items()):
            ratios = [theirs / ours for theirs, ours in zip(best, seconds, strict=True)]
            cells = ["" if index else work, name, f"{median(seconds):.2f} s"]
            cells.append(f"{_short(median(ratios))} ({_short(min(ratios))}-{_short(max(ratios))})")
            cells += [
                f"{median(run[key] for run in runs[name]) / 1e6:,.0f}"
                for key in ("memory", "own memory")
            ]
            cells.append(errors.get(name, ""))
            if "one sentence" in work:
                cells[2], cells[4:] = f"{1e3 * median(seconds) / alone:.1f} ms", [""] * 3
            elif work.startswith(("Embedding", "Tagging")):
                count = raw_tokens if "raw" in work else tokens
                cells[2] = f"{count / median(seconds):,.0f} tokens/s"
            yield f"| {' | '.join(cells)} |"


def _short(ratio: float) -> str:
    return f"{ratio:#.3g}".rstrip(".")
