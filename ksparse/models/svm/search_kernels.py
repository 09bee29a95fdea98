"""The kernels of a search, stored if they fit. Exponential ones share their distances."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._core.aliases import Floats, Items
from ..._core.threads import slices, team_of
from ..._core.validation import count
from ...kernels import ChiSquare, Gaussian
from ...kernels.gram import Gram
from ...kernels.precomputed import stored
from ..common.duplicates import Duplicates
from ..common.kernel_model import is_precomputed
from .base import BaseSVM


def _exponentiate(logs: Floats, factor: float, out: Floats, rows: slice) -> None:
    np.exp(np.multiply(logs[rows], factor, out=out[rows]), out=out[rows])


def fit_grams(
    X: Items, weights: Floats, models: list[BaseSVM], budget: int, n_threads: int
) -> Iterator[tuple[Gram, Duplicates]]:
    """Fits each model's kernel. A stored matrix is overwritten by the next."""
    n, family, first_gamma = count(X), None, 0.0
    K: Floats = np.empty(0)
    logs: Floats = np.empty(0)
    for model in models:
        gram, duplicates = model._fit_gram(X, weights)
        if is_precomputed(model.kernel) or 32 * n * n > budget:
            yield gram, duplicates
            continue
        kind = type(gram.kernel)
        gamma = model.kernel_.gamma if kind in (Gaussian, ChiSquare) else 0.0
        with team_of(n_threads) as team:
            if kind is family and first_gamma <= gamma <= 1e6 * first_gamma:
                if not logs.size:
                    with np.errstate(divide="ignore"):
                        logs = np.log(K)
                task = partial(_exponentiate, logs, gamma / first_gamma, K)
                team.map(task, slices(n, 16))
            else:
                K = logs = np.empty(0)  # Free them before the next is made.
                K = gram.toarray(team)
                family, first_gamma = kind if gamma else None, gamma
        yield stored(gram, K), duplicates
