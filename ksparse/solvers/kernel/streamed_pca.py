"""Principal components in the span of some centres, from products with the scatter matrix."""

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import slices
from ..linalg.eigen import block_size, dense_eigenpairs, leading_eigenpairs
from ..stopping import Limits, Outcome
from .stream import RowStream
from .terms import Term

_OF_ZERO = Term(column=-1)  # Its pull is -2 times the score.
_CENTRES_A_LANCZOS_VECTOR = 14  # With fewer, the whole matrix takes no more products.
_VECTORS_A_PASS = 256
_EPSILON = float(np.finfo(float).eps)


def streamed_components(
    stream: RowStream, k: int, limits: Limits, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, float, Outcome]:
    """The eigenvalues, the directions as columns, the features' mean, and the values' noise."""
    m = len(stream.centres)
    (constant,) = stream.evaluate([_OF_ZERO], [np.r_[-0.5, np.zeros(m)][None]], False)
    n, mean = constant.pulled[0, 0], constant.pulled[0, 1:] / constant.pulled[0, 0]

    def times(V: Floats) -> Floats:
        points, found = np.c_[-mean @ V, V.T][:, None], []
        for part in slices(len(points), _VECTORS_A_PASS):
            found += stream.evaluate(
                [_OF_ZERO] * len(points[part]), list(points[part]), False
            )
            limits.progress.advance(0, f"{stream.n_passes} passes")
        pulled = np.vstack([local.pulled for local in found])
        return (np.outer(mean, pulled[:, 0]) - pulled[:, 1:].T) / 2

    # The centres' factor magnifies the kernel's rounding by its condition number.
    least = min(
        np.diagonal(P, P.shape[1] - len(P)).min() for P in stream.centres.panels
    )
    noise = 8 * _EPSILON * n * stream.squared_length**1.5 / least
    if m > _CENTRES_A_LANCZOS_VECTOR * block_size(k):
        values, W, outcome = leading_eigenpairs(times, m, k, noise, limits, rng)
        return values, W, mean, noise, outcome
    scatter = times(np.eye(m))
    values, W = dense_eigenpairs((scatter + scatter.T) / 2, k, stream.team)
    return values, W, mean, noise, Outcome()
