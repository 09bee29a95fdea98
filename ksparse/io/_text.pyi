from .._core.aliases import Array, Floats

class BadLine(Exception): ...

def count_fields(text: bytes) -> tuple[int, int, int]: ...
def parse(
    text: bytes,
    start: int,
    n_leading: int,
    base: int,
    labels: Floats,
    label_starts: Array,
    values: Floats,
    indices: Array,
    row_starts: Array,
    queries: Array,
    offsets: Array,
) -> tuple[int, bool, int]: ...
def format_rows(
    heads: list[bytes], values: Floats, indices: Array, row_starts: Array, n_digits: int
) -> bytes: ...
