"""Kernel principal component analysis."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._core.aliases import Floats, Indices, Items, Matrix, SamplesLike, TargetsLike
from ..._core.arguments import check_choice, check_flags, check_integer, check_real
from ..._core.blocks import LocalBlocks
from ..._core.blockwise import blockwise
from ..._core.cluster import is_dask_array
from ..._core.deadline import Deadline, abandoned_at
from ..._core.estimator import all_or_nothing
from ..._core.exceptions import NotFittedError, compatible, warn
from ..._core.machine import available_memory, require_memory
from ..._core.parameters import KW_ONLY, public_fields
from ..._core.sparse_arrays import as_array
from ..._core.threads import Team
from ..._core.transformer import Transformer
from ..._core.validation import count, result_type
from ...kernels import Gaussian, Linear
from ...kernels.gram import FLOP_COST, refuse_overflow
from ...solvers.kernel.preimage import gaussian_preimages
from ...solvers.kernel.stream import RowStream
from ...solvers.kernel.streamed_pca import streamed_components
from ...solvers.linalg.design import Design
from ...solvers.linalg.eigen import (
    block_size,
    dense_eigenpairs,
    krylov_bytes,
    leading_eigenpairs,
)
from ...solvers.linalg.panels import product
from ...solvers.stopping import Limits, Outcome, Stop
from ..common.convergence import warn_if_short
from ..common.kernel_model import is_precomputed, looks_definite
from ..common.streamed_fit import open_stream, streaming
from .base import StreamedExpansion
from .pairwise import PairwiseModel
from .ridge import KernelRidge
from .space import Space

_EPSILON = float(np.finfo(float).eps)
_FEW_SAMPLES = 256  # Rows. Up to here, the direct solver is faster than Lanczos.
_ROWS_A_LANCZOS_VECTOR = 14  # With fewer, Lanczos's ten blocks span most of the space.
_FEW_FEATURES = 1000
"""Columns. Up to here their scatter matrix and its eigenvectors cost no more than the
passes over the data that Lanczos would make."""

_MOST_PRODUCTS = 1000  # By Lanczos, where memory leaves no direct solver to turn to.
_STREAMED_TOL = 1e-6  # Its square is the error of an eigenvalue.
_LANCZOS_SHARE = (
    0.7  # Of the time left. Its last pass and the projection need the rest.
)
_SOLVERS = ("auto", "dense", "arpack", "randomized")
_ADVICE = "ask for fewer n_components, or set rank= to a few hundred"


def _dense(X: Matrix) -> Floats:
    if not sp.issparse(X):
        return X
    require_memory(
        8 * X.shape[0] * X.shape[1], "a dense copy of X", "use fewer features"
    )
    return X.toarray()


def _significant(values: Floats, noise: float) -> tuple[Floats, Floats]:
    """The eigenvalues with 0 for those lost in rounding, and their inverse roots."""
    values = np.where(values > max(1e-12 * values[0], noise), values, 0)
    return values, 1 / np.sqrt(np.where(values > 0, values, np.inf))


@public_fields()
class KernelPCA(PairwiseModel, StreamedExpansion, Transformer):
    """The directions of most variance in a kernel's feature space.

    A few components of many samples come from block Lanczos. It keeps half of the kernel
    matrix if there is room, and otherwise none of it.

    Parameters
    ----------
    n_components : int or None
        How many to keep. None is all that have a positive eigenvalue.
    gamma
        As in `KernelRidge`.
    rank
        Replace the kernel by an `IncompleteCholesky` factor of this rank. On many rows,
        they are streamed past that many random centres instead.
    eigen_solver : str
        "dense" asks for the direct solver. The other names mean "auto".
    max_time
        Seconds. If they are too few, the components are those of the largest random sample
        that there was time for, with its eigenvalues scaled up to all of X. The closing
        pass is the fit to 32 samples, and the projection of X on it. Streamed rows keep
        Lanczos's last step, or else have 32 centres.
    remove_zero_eig : bool
        Drop the components of no variance.
    tol
        Lanczos's residual, relative to each eigenvalue. 0 is 1e-9.
    max_iter : int or None
        Lanczos's most products with the kernel.
    fit_inverse_transform : bool
        Learn `inverse_transform`, by a `KernelRidge`.
    alpha
        The strength of that ridge.
    iterated_power : int or "auto"
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Of the centred kernel matrix, largest first.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        A column for each.
    gamma_ : float or None
        The kernel's gamma, if it has one.
    X_fit_
        As in `KernelRidge`.
    kernel_

    References
    ----------
    Schölkopf, Smola and Müller (1998), Nonlinear component analysis as a kernel eigenvalue
    problem, Neural Computation 10(5).

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> print(ksparse.KernelPCA(2, kernel="rbf", gamma="scale").fit_transform(X).shape)
    (720, 2)
    """

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 1.0
    fit_inverse_transform: bool = False
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    remove_zero_eig: bool = False
    copy_X: bool = True

    _traits = ("keeps_float32",)
    _TARGETS = "none"
    _TYPICAL_PASSES = 40

    def fit(self, X: SamplesLike, y: TargetsLike | None = None) -> Self:
        limits = Limits(deadline=Deadline(self.max_time))
        check_flags(
            fit_inverse_transform=self.fit_inverse_transform,
            remove_zero_eig=self.remove_zero_eig,
        )
        check_choice("eigen_solver", self.eigen_solver, _SOLVERS)
        check_real("tol", self.tol, at_least=0)
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter, 1)
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1)
        given, is_streamed = X, self._streams(X)
        if not is_streamed or (self.fit_inverse_transform and not is_dask_array(X)):
            X = self._check_training_data(X)
        if self.fit_inverse_transform and (
            is_precomputed(self.kernel) or isinstance(X, list) or is_dask_array(X)
        ):
            raise ValueError(
                "fit_inverse_transform needs a kernel on the rows of a matrix"
            )
        deadline = limits.deadline
        if self.fit_inverse_transform:
            limits = Limits(deadline=deadline.share(0.5))
        if is_streamed:
            self._stream_components(given, limits)
        else:
            n = count(X)
            with self._working(X, np.ones(n), limits, centre=True) as (space, team, _):
                origin = None if space.Z is None else space.centre_factor(np.ones(n))
                fit = partial(
                    self._fit_rows, space, origin, min(n, self.n_components or n), team
                )
                self._fit_in_time(fit, np.arange(n), limits)
        self.gamma_ = getattr(self.kernel_, "gamma", self.gamma)
        if self._form == "weights":
            self.X_fit_ = X
        vars(self).pop("X_transformed_fit_", None)  # Of an earlier fit.
        self._inverse: KernelRidge | None = None
        if self.fit_inverse_transform:
            self._fit_inverse(X, deadline)
        return self

    def _extra_costs(self, n_rows: int, rank: int, y: Any) -> tuple[float, float]:
        n_vectors = min(
            rank, self._TYPICAL_PASSES * block_size(self.n_components or rank)
        )
        return (
            2 * FLOP_COST * n_rows * rank**2,
            8 * FLOP_COST * n_rows * rank * n_vectors,
        )

    def _stream_components(self, given: Any, limits: Limits) -> None:
        """If time runs out, they are those of a few rows, on the first few centres."""
        stay, outcome = is_dask_array(given), None
        with streaming(self, given, None, None, limits) as (rows, limits, team):
            stream, sample = open_stream(self, rows, limits, team)
            m, n = len(stream.centres), rows.blocks.n_rows
            k = min(n, self.n_components or m)
            require_memory(16 * k * (m if stay else n), f"{k} components", _ADVICE)
            steps = replace(
                limits,
                tol=self.tol or _STREAMED_TOL,
                max_steps=self.max_iter or _MOST_PRODUCTS,
                deadline=limits.deadline.share(_LANCZOS_SHARE),
            )
            with abandoned_at(limits.deadline):
                outcome = self._keep_components(stream, stream, k, steps, stay)
            if outcome is None:
                few = sample.taken(np.arange(min(len(sample), _FEW_SAMPLES)))
                some, whole = (
                    RowStream(blocks, stream.centres.first_round(), 0, team)
                    for blocks in (
                        LocalBlocks(few.X, few.y, few.weights, team),
                        rows.blocks,
                    )
                )
                self._keep_components(some, whole, k, Limits(_STREAMED_TOL), stay)
        warn_if_short(type(self).__name__, outcome or Outcome(Stop.TIME))

    def _keep_components(
        self, some: RowStream, whole: RowStream, k: int, limits: Limits, stay: bool
    ) -> Outcome:
        """Those of `some` rows. If the eigenvectors `stay` on workers, none is kept."""
        values, W, mean, noise, outcome = streamed_components(
            some, k, limits, self._rng()
        )
        scale = whole.blocks.n_rows / some.blocks.n_rows
        values, scales = _significant(scale * values, scale * noise)
        A = some.centres.coefficients(np.c_[W * (values > 0), mean].T).T
        self._keep_centres(some.centres, A[:, :-1], -mean @ W * (values > 0))
        self._mean = A[:, -1].copy()
        V = whole.scores(self._factors, self._offsets, stay)
        self._arrange(values, V * scales, k)
        if stay:
            self.eigenvectors_: Floats = np.empty((0, len(self._offsets)))
        return outcome

    def _is_partial(self, n: int, k: int) -> bool:
        fewest = max(_FEW_SAMPLES, _ROWS_A_LANCZOS_VECTOR * block_size(k))
        return self.eigen_solver != "dense" and n > fewest

    @all_or_nothing
    def _fit_rows(
        self, space: Space, origin: Any, k: int, team: Team, rows: Indices
    ) -> None:
        """Keep the components of those rows, and the eigenvectors' entries for all rows."""
        n, m, width = space.gram.shape[0], len(rows), space.width
        if space.factor and m < width:  # So small a sample needs no approximation.
            space = replace(space, Z=None, factor=None)
        if space.factor or (
            width <= m and (width <= _FEW_FEATURES or not self._is_partial(m, k))
        ):
            values, V = self._fit_features(space, origin, rows, k, team)
        else:
            values, V = self._fit_kernel_matrix(space, rows, k, team)
        shift = 0 if space.shift is None else space.shift
        self._mean = self._factors[:, -1] + shift
        self._factors, self._offsets = self._factors[:, :-1], self._offsets[:-1]
        V *= np.sqrt(m / n)
        self._arrange(values * (n / m), V, k)

    def _fit_features(
        self, space: Space, origin: Floats, rows: Indices, k: int, team: Team
    ) -> tuple[Floats, Floats]:
        """Keep the components, with the mean as a last function. Returns the eigenpairs."""
        Z = space.features(rows)
        n, d = Z.shape
        require_memory(
            8 * (4 * d * d + 2 * n * min(k, d)), f"PCA of {n} x {d} features", _ADVICE
        )
        design = Design(
            Z.tocsc() if sp.issparse(Z) else Z, np.zeros(n), None, True, team
        )
        means = design.means + design.shifts
        values, W = dense_eigenpairs(design.whole_gram(), k, team)
        values, scales = _significant(
            values, _EPSILON**1.5 * n * float(origin @ origin)
        )
        W, mean = W * (values > 0), means + origin
        self._keep_weights(space, np.c_[W, mean], np.r_[-mean @ W, 0])
        return values, (product(space.Z, W) - means @ W) * scales

    def _fit_kernel_matrix(
        self, space: Space, rows: Indices, k: int, team: Team
    ) -> tuple[Floats, Floats]:
        """Do what `_fit_features` does, from the kernel between the rows."""
        n, found = len(rows), None
        whole, shares = n == space.gram.shape[0], np.full(n, 1 / n)
        if self._is_partial(n, k):
            found = self._partial_eigenpairs(space, rows, k, team)
        if found:
            values, V, means = found
        else:
            require_memory(24 * n * n, f"all the eigenvectors of {n} samples", _ADVICE)
            K = space.gram.toarray(team) if whole else space.gram.block(rows, rows)
            means = refuse_overflow(K @ shares)
            K -= means
            K -= (K @ shares)[:, None]
            values, V = dense_eigenpairs(K, k, team)
            del K
        noise = 4 * _EPSILON * n * float(np.abs(means).max())
        if values[-1] < -1e-5 * abs(values[0]) - noise or not looks_definite(
            space.gram, rows
        ):
            warn(
                "The kernel is indefinite: KernelPCA keeps only its positive eigenvalues"
            )
        values, scales = _significant(values, noise)
        A = (V - shares @ V) * scales
        self._keep_expansion(space, rows, np.c_[A, shares], np.r_[-means @ A, 0])
        if not whole:
            V = (space.combine(rows, A, team) - means @ A) * scales
        return values, V

    def _partial_eigenpairs(
        self, space: Space, rows: Indices, k: int, team: Team
    ) -> tuple[Floats, Floats, Floats] | None:
        """Return Lanczos's eigenpairs and the kernel's row means.

        It gives up, and returns None, after about the work of the dense solver.
        """
        n = len(rows)
        require_memory(krylov_bytes(n, k), f"{k} components of {n} samples", _ADVICE)
        times = space.multiplier(rows, team)

        def centred_times(V: Floats) -> Floats:
            products = refuse_overflow(times(V - V.mean(axis=0)))
            return products - products.mean(axis=0)

        means = times(np.full((n, 1), 1 / n))[:, 0]
        size = np.abs(space.gram.diagonal[rows]).sum() + n * np.abs(means).max()
        patient = self.max_iter is not None or 24 * n * n > available_memory()
        most = _MOST_PRODUCTS if patient else 20 + n // (2 * block_size(k))
        limits = Limits(self.tol or 1e-9, self.max_iter or most)
        rng = self._rng()
        values, V, outcome = leading_eigenpairs(
            centred_times, n, k, 8 * _EPSILON * size, limits, rng
        )
        if patient:
            warn_if_short(type(self).__name__, outcome)
        return (values, V, means) if outcome.converged or patient else None

    def _arrange(self, values: Floats, V: Floats, k: int) -> None:
        """Make each eigenvector's largest entry positive, and drop or add null ones."""
        if self.remove_zero_eig or self.n_components is None:
            k = int(np.count_nonzero(values))
        signs = np.sign(V[np.abs(V).argmax(axis=0), np.arange(len(values))])

        def sized(A: Floats) -> Floats:
            out = np.zeros((*A.shape[:-1], k))
            out[..., : len(values)] = A[..., :k]
            return out

        self.eigenvalues_, self.eigenvectors_ = sized(values), sized(V * signs)
        self._factors = sized(self._factors * signs)
        self._offsets = sized(self._offsets * signs)

    def _fit_inverse(self, X: Items, deadline: Deadline) -> None:
        self.X_transformed_fit_ = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        ridge = KernelRidge(
            check_real("alpha", self.alpha, at_least=0),
            kernel=self.kernel_,
            rank=self.rank,
            random_state=self.random_state,
            max_time=None if self.max_time is None else max(0, deadline.seconds_left),
            n_jobs=self.n_jobs,
        )
        try:
            self._inverse = ridge.fit(self.X_transformed_fit_, _dense(X))
        except ValueError as error:
            raise ValueError(
                "fit_inverse_transform applies the kernel to the components, which "
                f"failed: {error}"
            ) from error
        self.dual_coef_ = self._inverse.dual_coef_

    def fit_transform(self, X: SamplesLike, y: TargetsLike | None = None) -> Any:
        self.fit(X)
        if not len(self.eigenvectors_):
            return self.transform(X)
        components = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        return components.astype(result_type(X), copy=False)

    @blockwise
    def transform(self, X: SamplesLike) -> Any:
        """The components of new samples, centred by the training mean."""
        return self._scores(X).astype(result_type(X), copy=False)

    def inverse_transform(self, X: SamplesLike) -> Floats:
        """Samples with about these components, by the map that `fit` learned."""
        self._check_fitted()
        if self._inverse is None:
            raise compatible(
                NotFittedError, "inverse_transform needs fit_inverse_transform=True"
            )
        return self._inverse.predict(X if sp.issparse(X) else np.asarray(X))

    def denoise(self, X: SamplesLike) -> Floats:
        """For each row, a point whose image is near its projection on the components.

        That is exact for the linear kernel, and a local search from the row for the
        Gaussian one. Other kernels go through `inverse_transform`.
        """
        scores, kernel = self._scores(X), self.kernel_
        if type(kernel) is Linear:
            projections = scores @ self._factors.T + self._mean
            return (
                projections @ as_array(self.X_fit_)
                if self._form == "expansion"
                else projections
            )
        if type(kernel) is not Gaussian:
            if self._inverse is None:
                raise ValueError(
                    "denoise needs a linear or Gaussian kernel, or fit_inverse_transform=True"
                )
            return self._inverse.predict(scores)
        starts, samples = _dense(kernel._check(X, "X")), _dense(self.X_fit_)
        with self._team() as team:
            return gaussian_preimages(
                kernel,
                samples,
                lambda rows: self._factors @ scores[rows].T + self._mean[:, None],
                starts,
                team,
            )

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)
