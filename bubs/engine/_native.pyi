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
