"""Models whose outputs are functions in a kernel's feature space."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Items, Seed
from ..._core.arguments import check_integer
from ..._core.columns import is_nearly_full
from ..._core.deadline import Deadline
from ..._core.progress import Progress
from ..._core.threads import Team
from ..._core.validation import count
from ...kernels import Linear
from ...kernels.gram import refuse_overflow
from ...solvers.kernel.centres import Centres
from ...solvers.linalg.cutoff import fit_in_time
from ...solvers.linalg.incomplete_cholesky import incomplete_cholesky
from ...solvers.stopping import Limits
from ..common.convergence import warn_if_short
from ..common.kernel_model import KernelModel, require_definite
from ..common.linear_model import LinearClassifier
from ..common.streaming import StreamedModel
from .space import Space

SETUP_SHARE = 0.5
"""Of the time left, the most that goes to factoring or storing the kernel. Neither is of
use without time to fit on it."""


class ExpansionModel(KernelModel):
    """Scores are `_offsets` plus `_factors` times what `_form` names.

    For an "expansion" that is the kernel on the rows `support_`. For "weights" the
    kernel is linear, and it is X itself. None means that no functions are held.
    A model that shows them as coefficients reads them back from there.
    """

    rank: int | None = None
    random_state: Seed = None
    verbose: bool | int = False
    X_fit_: Items
    intercept_: Any
    support_: Indices
    _form: Literal["expansion", "weights"] | None = None
    _factors: Floats
    _offsets: Floats

    @contextmanager
    def _working(
        self, X: Items, weights: Floats, limits: Limits, **kind: bool
    ) -> Iterator[tuple[Space, Team, Limits]]:
        """The `_space` of that kind, threads, and the limits with a progress display."""
        with (
            self._team() as team,
            limits.reporting(type(self).__name__, 1, self.verbose) as limits,
        ):
            progress, deadline = limits.progress, limits.deadline
            space = self._space(X, weights, team, progress, deadline=deadline, **kind)
            yield space, team, limits
            progress.advance()

    def _fit_in_time(
        self,
        fit: Callable[[Indices], None],
        rows: Indices,
        limits: Limits,
        always: Sequence[int] | Indices = (),
    ) -> None:
        """Call `cutoff.fit_in_time`, and warn if it could fit only a sample."""
        _, outcome = fit_in_time(fit, rows, limits.deadline, always)
        where = f"on {outcome.n_steps} of {len(rows)} samples"
        warn_if_short(type(self).__name__, outcome, where=where)

    def _space(
        self,
        X: Items,
        weights: Floats,
        team: Team,
        progress: Progress,
        *,
        centre: bool,
        explicit: bool = False,
        deadline: Deadline,
    ) -> Space:
        """Fit the kernel. `centre` says that a shift of the features changes nothing,
        and `explicit` asks for features even without `rank`."""
        rank = None if self.rank is None else check_integer("rank", self.rank, 1)
        rng = self._rng()
        self._fit_kernel(X, weights)
        linear, shift = type(self.kernel_) is Linear, None
        X = X.toarray() if linear and is_nearly_full(X) else X
        if linear and not sp.issparse(X):
            shift = weights / weights.sum() @ X if centre else np.zeros(X.shape[1])
            X = X - shift if centre else X.astype(float, copy=False)
        space = Space(X, shift, self._training_gram(X), X if linear else None)
        if linear:
            rank, explicit = None if rank and rank >= X.shape[1] else rank, False
        if rank is None and not explicit:
            return space
        what = "rank=" if rank else type(self).__name__
        require_definite(space.gram, np.flatnonzero(weights), what)
        limits = Limits(deadline=deadline.share(SETUP_SHARE), progress=progress)
        factor = incomplete_cholesky(space.gram, weights, rank, rng, team, limits)
        where = f"at rank {len(factor.L)} of the kernel"
        warn_if_short(type(self).__name__, factor.outcome, where=where)
        return replace(space, Z=factor.G, factor=factor)

    def _keep_weights(self, space: Space, W: Floats, b: Floats) -> None:
        """Keep the functions Z W + b."""
        if space.factor:
            A = space.factor.coefficients(W)
            self._keep_expansion(space, space.factor.pivots, A, b)
        else:
            self._keep_linear(space, W, b)

    def _keep_expansion(
        self, space: Space, rows: Indices, A: Floats, b: Floats
    ) -> None:
        """Keep the functions K[:, rows] A + b."""
        if space.shift is not None:
            self._keep_linear(space, space.X[rows].T @ A, b)
            return
        self._forget_functions()
        self._form = "expansion"
        self.support_, self.X_fit_ = rows, self._samples_to_keep(space.X, rows)
        self._factors, self._offsets = np.ascontiguousarray(A), b

    def _keep_linear(self, space: Space, W: Floats, b: Floats) -> None:
        self._forget_functions()
        self._form, self._factors = "weights", np.ascontiguousarray(W)
        self._offsets = b if space.shift is None else b - space.shift @ W

    def _forget_functions(self) -> None:
        """Drop an earlier fit's attributes, which one of another form would not replace."""
        self._form = None
        for name in ("support_", "X_fit_", "coef_", "dual_coef_", "_factors"):
            vars(self).pop(name, None)

    def _publish(self, outputs: int | slice = slice(None)) -> None:
        """Show the functions as `coef_` or `dual_coef_`, with a row for each."""
        setattr(self, self._shown_as, self._factors.T[outputs])
        self.intercept_ = self._offsets[outputs]

    @property
    def _shown_as(self) -> str:
        return "dual_coef_" if self._form == "expansion" else "coef_"

    def _shown_factors(self) -> Floats:
        """The user's view of `_factors`, in their layout."""
        return np.transpose(vars(self).get(self._shown_as, self._factors.T))

    def _functions(self) -> tuple[Floats, Floats]:
        """The factors and the offsets, with whatever the user has assigned to them."""
        if "intercept_" not in vars(self):
            return self._factors, self._offsets
        if self._form == "expansion" and "coef_" in vars(self):
            raise ValueError("coef_ needs a linear kernel: assign to dual_coef_")
        shown, (n, k) = self._shown_factors(), self._factors.shape
        factors = shown[:, None] if shown.ndim == 1 else shown
        if factors.shape != (n, k) or np.size(self.intercept_) not in (1, k):
            raise ValueError(
                f"{self._shown_as} and intercept_ must keep the shapes that fit gave them"
            )
        offsets = np.zeros(k) + np.ravel(self.intercept_)
        return np.ascontiguousarray(factors, float), offsets

    def _previous_weights(self, space: Space, n_outputs: int) -> Floats | None:
        """The last fit's functions on these features, if they can start this fit."""
        assert space.Z is not None
        if self._form is None or self._factors.shape[1] != n_outputs:
            return None
        A = self._functions()[0]
        if self._form == "weights":
            return A.copy() if not space.factor and len(A) == space.Z.shape[1] else None
        rows = self.support_
        return space.Z[rows].T @ A if rows.max() < count(space.X) else None

    def _scores(self, given: Any) -> Floats:
        return self._evaluate(self._check_new_data(given))

    def _evaluate(self, X: Items) -> Floats:
        factors, offsets = self._functions()
        if self._form == "weights":
            return X @ factors + offsets
        if not len(self.support_):
            return np.tile(offsets, (count(X), 1))
        if (K := self._to_few(self.X_fit_, X)) is not None:
            return refuse_overflow(np.einsum("ij,jk", K, factors) + offsets)
        if linear := self._as_linear(self.X_fit_, X, len(offsets), lambda: factors):
            return refuse_overflow(linear[0] @ linear[1] + offsets)
        gram, rows = self._gram_with(self.X_fit_, self.support_, X)
        with self._team() as team:
            sums = gram.combine(rows, factors, np.arange(count(X)), team)
        return refuse_overflow(sums + offsets)


class StreamedExpansion(ExpansionModel, StreamedModel):
    def _keep_centres(self, centres: Centres, A: Floats, b: Floats) -> None:
        """Keep the functions K[:, centres] A + b."""
        self._forget_functions()
        self._form, self._factors, self._offsets = (
            "expansion",
            np.ascontiguousarray(A),
            b,
        )
        self.support_, self.X_fit_ = (
            centres.block.numbers,
            self._centre_samples(centres),
        )


class ExpansionClassifier(ExpansionModel, LinearClassifier):
    """A linear classifier in the feature space."""
