from ..._core.aliases import Array, Floats, Indices, Matrix

def moments_by_row(
    X: Floats,
    origin: Floats,
    weights: Floats,
    target: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None: ...
def moments_by_column(
    columns: Floats,
    origin: Floats,
    weights: Floats,
    target: Floats,
    out: Floats,
    first: int,
    last: int,
) -> None: ...
def sparse_moments(
    columns: Matrix, unit: Floats, y: Floats, centre: bool
) -> Floats: ...
def sparse_correlations(
    columns: Matrix, residuals: Floats, out: Floats, first: int, last: int
) -> None: ...
def dense_correlations(
    X: Floats, R: Floats, out: Floats, first: int, last: int
) -> None: ...
def sparse_products(
    columns: Matrix, rows: Indices, cols: Indices, out: Floats
) -> None: ...
def scaled_entries(columns: Matrix, unit: Floats) -> Floats: ...
def add_sparse_rows(
    columns: Matrix, index: Indices, W: Floats, out: Floats
) -> None: ...
def sparse_lanes(n_residuals: int) -> int: ...

STRIP_WIDTH: int
RUN_LENGTH: int
N_DIRECTIONS: int

def encode(
    X: Floats,
    means: Floats,
    unit: Floats,
    per_norm: Floats,
    codes: Array,
    steps: Floats,
    errors: Floats,
    first: int,
    last: int,
) -> None: ...
def estimate(
    codes: Array,
    columns: Floats,
    basis: Array,
    mixes: Floats,
    rows: Floats,
    weights: Floats,
    out: Floats,
    in_doubt: Array,
    first: int,
    last: int,
) -> None: ...
def correlate_columns(X: Floats, columns: Indices, R: Floats, out: Floats) -> None: ...
