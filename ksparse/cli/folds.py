"""The `-v FOLDS` and `--rank M` flags, which several commands take."""

import numpy as np

from .._core.aliases import Array, Matrix
from .._core.command import Flag, integer
from ..models.common.folds import Fold, make_folds

FOLDS = Flag("-v FOLDS", "folds", "for cross-validation (5)", integer, 5)
RANK = Flag("--rank M", "rank", "fit on M centres, for very many rows (exact)", integer)


def shuffled_folds(n_folds: int, X: Matrix, y: Array, stratify: bool) -> list[Fold]:
    """Files are often sorted. The seed is fixed, so that a command repeats."""
    if not 2 <= n_folds <= len(y):
        raise ValueError(f"-v needs from 2 to {len(y)} folds, got {n_folds}")
    order = np.random.default_rng(0).permutation(len(y))
    folds = make_folds(n_folds, X, y[order], None, np.ones(len(y)), stratify)
    return [(order[train], order[test]) for train, test in folds]
