"""Dictionary learning from batches, which stops by itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

from ..._core.aliases import ArrayLike, Floats, Indices, Seed
from ..._core.arguments import check_flags, check_integer
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.threads import slices
from ...solvers.matrices.dictionary import batches
from ...solvers.stopping import Limits
from .dictionary import DictionaryLearning

_UNWATCHED_STEPS = (
    100  # Or one pass, if that is fewer. The first steps are too uneven to judge.
)


class _Plateau:
    """Tells when the atoms have stopped moving, or the smoothed objective has stopped falling."""

    def __init__(self, steps_a_pass: int, tol: float, patience: float) -> None:
        self._rate, self._first = (
            min(1, 1 / steps_a_pass),
            min(_UNWATCHED_STEPS, steps_a_pass),
        )
        self._tol, self._patience = tol, patience
        self._atoms: Floats | float = 0.0
        self._smooth, self._least, self._n_idle = math.nan, math.inf, 0
        self.is_reached = False

    def observe(self, D: Floats, history: list[float]) -> None:
        move, self._atoms = np.linalg.norm(D - self._atoms) / len(D), D.copy()
        if len(history) <= self._first:
            return
        last = history[-1] if math.isnan(self._smooth) else self._smooth
        self._smooth = last + self._rate * (history[-1] - last)
        self._n_idle = 0 if self._smooth < self._least else self._n_idle + 1
        self._least = min(self._least, self._smooth)
        self.is_reached = bool(move < self._tol) or self._n_idle >= self._patience


@public_fields()
class MiniBatchDictionaryLearning(DictionaryLearning):
    """`DictionaryLearning` with an l1 penalty and batches, under scikit-learn's arguments.

    The rest is as in `DictionaryLearning`.

    Parameters
    ----------
    n_components : int
        The number of atoms, or else that of the features.
    max_iter : int
        The most passes over X.
    batch_size : int
        Signals for each update of the atoms.
    shuffle : bool
        Whether to draw the batches at random, and not in X's order.
    tol : float
        Stop when a step moves the dictionary by less than this times the number of atoms.
    max_no_improvement : int or None
        Stop when so many steps have not lowered the smoothed objective.
    max_time : float
        Seconds. The closing pass is the choice of the first atoms, and the first batch.
    transform_algorithm : str
    alpha, dict_init, positive_code, positive_dict, split_sign, callback, fit_algorithm
        As in `DictionaryLearning`.
    transform_n_nonzero_coefs, transform_alpha, transform_max_iter, n_jobs, verbose, random_state
        As in `DictionaryLearning`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_iter_, n_steps_ : int
        The passes of the last call, and the batches of all calls.
    error_, objective_, statistics_
        As in `DictionaryLearning`.
    n_components_

    References
    ----------
    Mairal, Bach, Ponce and Sapiro (2010), Online learning for matrix factorization and
    sparse coding, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> from ksparse import MiniBatchDictionaryLearning, datasets
    >>> X, _ = datasets.load_digits()
    >>> MiniBatchDictionaryLearning(10, max_iter=2).fit(X).transform(X).shape
    (1797, 10)
    """

    penalty, ridge, max_norm, max_residual = "l1", 0.0, None, None
    atom_l2, atom_l1, atom_variation, forgetting = 1.0, 0.0, 0.0, 4.0
    replace_atoms, statistics_init, warm_start = True, None, False

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 1
    max_iter: int = 1000
    batch_size: int = 256
    shuffle: bool = True
    tol: float = 1e-3
    max_no_improvement: int | None = 10
    max_time: float | None = None
    dict_init: ArrayLike | None = None
    positive_code: bool = False
    positive_dict: bool = False
    transform_algorithm: str = "omp"
    transform_n_nonzero_coefs: int | None = None
    transform_alpha: float | None = None
    transform_max_iter: int = 1000
    split_sign: bool = False
    callback: Callable[[dict[str, Any]], Any] | None = None
    n_jobs: int | None = None
    verbose: bool | int = False
    random_state: Seed = None
    fit_algorithm: str = "lars"

    _least_iter = 0

    def _schedule(
        self, n: int, size: int, rng: np.random.Generator, limits: Limits
    ) -> tuple[Iterator[Indices | slice], Callable[[Floats, list[float]], None]]:
        check_flags(shuffle=self.shuffle)
        patience, steps_a_pass = self.max_no_improvement, -(-n // size)
        most = (
            math.inf
            if patience is None
            else check_integer("max_no_improvement", patience, 0)
        )
        plateau = _Plateau(steps_a_pass, limits.tol, most)

        def rows() -> Iterator[Indices | slice]:
            endless: Iterator[Indices | slice]
            endless = batches(n, size, rng) if self.shuffle else cycle(slices(n, size))
            for _ in range(limits.max_steps):
                for batch in islice(endless, steps_a_pass):
                    if plateau.is_reached:
                        return
                    yield batch

        def report(D: Floats, history: list[float]) -> None:
            plateau.observe(D, history)
            self._report(D, history)

        return rows(), report

    def _count_steps(self, steps_a_pass: int) -> None:
        self.n_steps_, self.n_iter_ = (
            self.statistics_[2],
            -(-len(self.error_) // steps_a_pass),
        )
