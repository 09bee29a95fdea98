from .._core.aliases import Floats, Indices, Matrix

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
