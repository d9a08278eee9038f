from bubs.arrays import Array

def variants() -> list[str]: ...
def pack(
    variant: int, type: int, units: int, kernel: Array, is_transposed: bool = False, /
) -> object: ...
def advance(
    matrix: object,
    starts: Array,
    parents: Array,
    addend_rows: Array,
    addends: Array,
    hidden: Array,
    cell: Array,
    threads: int = 1,
    slopes: Array = ...,
    /,
) -> None: ...
def multiply(
    variant: int, left: Array, right: Array, sums: Array, first: int, stop: int, type: int = 0, /
) -> None: ...
def pack_right(variant: int, type: int, right: Array, /) -> object: ...
def multiply_packed(left: Array, right: object, sums: Array, first: int, stop: int, /) -> None: ...
def viterbi(
    lengths: Array,
    start: Array,
    pairs: Array,
    end: Array,
    scores: Array,
    best: Array,
    path: Array,
    /,
) -> None: ...
