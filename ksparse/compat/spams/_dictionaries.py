"""Dictionary learning, and NMF by the same method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.aliases import Floats, MatrixLike
from ..._core.arguments import check_integer, check_real
from ..._core.docstrings import documented
from ..._core.machine import thread_count
from ..._core.validation import result_type
from ...models.matrices.dictionary import DictionaryLearning
from ...solvers.stopping import UNLIMITED
from ._arguments import check_keys, columns, refuse
from ._coding import lasso
from ._penalties import Regularizer

_MODES = (
    ("l1", "max_norm"),
    ("l1", "max_residual"),
    ("l1", "alpha"),
    ("l0", "max_norm"),
    ("l0", "max_residual"),
    ("l0", "alpha"),
)


def _statistics(model: Any) -> tuple[Any, Any, int]:
    check_keys("model", model, ("A", "B", "iter"))
    return model["A"], np.transpose(model["B"]), int(model["iter"])


def _learn(
    X: Any,
    coding: dict[str, Any],
    return_model: bool,
    model: Any,
    D: Any,
    numThreads: int,
    batchsize: int,
    K: int,
    iter: int,
    *,
    posD: bool = False,
    modeD: int = 0,
    clean: bool = True,
    verbose: bool = True,
    gamma1: float = 0.0,
    gamma2: float = 0.0,
    batch: bool = False,
    **options: Any,
) -> Any:
    """`coding` holds the arguments of `DictionaryLearning` that define a code."""
    refuse(
        options,
        "t0 rho iter_updateD modeParam logName",
        "expand whiten stochastic_deprecated log_deprecated",
    )
    signals, n_threads = columns(X, "X", sparse=True), thread_count(numThreads)
    l2, l1, variation = (
        (1, 0, 0),
        (1, gamma1, 0),
        (1, gamma1, gamma2),
        (1 - gamma1, gamma1, 0),
    )[check_integer("modeD", modeD, 0, 3)]
    size = 256 * (n_threads + 1) if batchsize == -1 else batchsize
    learner = DictionaryLearning(
        _n_atoms(K, D),
        **coding,
        positive_dict=posD,
        atom_l2=l2,
        atom_l1=l1,
        atom_variation=variation,
        batch_size=None if batch else size,
        max_iter=iter if check_real("iter", iter) >= 0 else UNLIMITED,
        max_time=None if iter >= 0 else -iter,
        replace_atoms=clean,
        dict_init=None if D is None else columns(D, "D").T,
        statistics_init=None if model is None else _statistics(model),
        n_jobs=n_threads,
        verbose=verbose,
    )
    # Unlike `fit`, this does not warn: running for so many seconds is what was asked.
    learner._learn(signals.T, None, partial=False)
    atoms: Floats = np.asfortranarray(learner.components_.T, result_type(X))
    A, B, n_updates = learner.statistics_
    state = {
        "A": np.asfortranarray(A, atoms.dtype),
        "B": np.asfortranarray(B.T, atoms.dtype),
        "iter": n_updates,
    }
    return (atoms, state) if return_model else atoms


def _n_atoms(K: int, D: Any) -> int:
    if K == -1 and D is None:
        raise ValueError("learning needs K, or a dictionary D to start from")
    return check_integer("K", K, 1) if D is None else columns(D, "D").shape[1]


@documented
def trainDL(
    X: MatrixLike,
    return_model: bool = False,
    model: Mapping[str, Any] | None = None,
    D: MatrixLike | None = None,
    numThreads: int = -1,
    batchsize: int = -1,
    K: int = -1,
    lambda1: float | None = None,
    lambda2: float = 1e-9,
    iter: int = -1,
    t0: float = 1e-5,
    mode: int = 2,
    posAlpha: bool = False,
    posD: bool = False,
    *,
    modeD: int = 0,
    clean: bool = True,
    verbose: bool = True,
    gamma1: float = 0.0,
    gamma2: float = 0.0,
    batch: bool = False,
    **options: Any,
) -> Any:
    """Learn a dictionary D online, so that each signal has a sparse code a with D a near it.

    Parameters
    ----------
    X : array or sparse matrix of shape (m, n_signals)
        The signals, one in each column.
    return_model : bool
        Whether to return the statistics too.
    model : dict or None
        The statistics of an earlier call, to go on from.
    D : array of shape (m, K) or None
        The start. None draws it from the signals.
    batchsize : int
        Signals for each update. -1 is 256 times one more than the threads.
    K : int
        The number of atoms. It must be given, unless D is.
    lambda1 : float
        The bound or the strength in a code's problem. It must be given.
    lambda2 : float
        The strength of the ridge on the codes, in modes 0 to 2.
    iter : int
        The number of updates; or, if negative, of seconds.
    t0 : float
        Accepted for SPAMS's sake.
    mode : int
        0 to 2 are `lasso`'s. In 3, 4 and 5, `lambda1` is `omp`'s `L`, `eps` and `lambda1`.
    posAlpha, posD : bool
        Keep the codes, or the atoms, non-negative.
    modeD : int
        What is at most 1 for each atom d. 0 is |d|^2; 1 adds gamma1 |d|_1; 2 adds gamma2
        times the total variation too; and 3 is (1 - gamma1) |d|^2 + gamma1 |d|_1.
    clean : bool
        Replace atoms that are unused or repeated.
    gamma1, gamma2 : float
        The weights in `modeD`.
    batch : bool
        Use all the signals for each update.
    **options : dict
        Those that only tune SPAMS's algorithm, such as `rho`. They have no effect.

    Returns
    -------
    D : ndarray of shape (m, K)
    model : dict, if `return_model`

    References
    ----------
    Mairal, Bach, Ponce and Sapiro (2010), Online learning for matrix factorization and
    sparse coding, J. Mach. Learn. Res. 11.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X = np.random.default_rng(0).random((8, 100))
    >>> spams.trainDL(X, K=12, lambda1=0.1, iter=10, verbose=False).shape
    (8, 12)
    """
    penalty, limit = _MODES[check_integer("mode", mode, 0, 5)]
    if posAlpha and penalty == "l0":
        raise ValueError(f"ksparse lacks SPAMS's option posAlpha in mode {mode}")
    coding = {
        "penalty": penalty,
        limit: check_real("lambda1", lambda1, at_least=0),
        "ridge": lambda2 if penalty == "l1" else 0.0,
        "positive_code": posAlpha,
    }
    options |= {"posD": posD, "modeD": modeD, "gamma1": gamma1, "gamma2": gamma2}
    options |= {"clean": clean, "verbose": verbose, "batch": batch}
    run = return_model, model, D, numThreads, batchsize, K, iter
    return _learn(X, coding, *run, **options)


@documented
def trainDL_Memory(
    X: MatrixLike,
    D: MatrixLike | None = None,
    numThreads: int = -1,
    batchsize: int = -1,
    K: int = -1,
    lambda1: float | None = None,
    iter: int = -1,
    t0: float = 1e-5,
    mode: int = 2,
    posD: bool = False,
    **options: Any,
) -> Floats:
    """`trainDL`, quietly, and without `lambda2`.

    The rest is as in `trainDL`.

    Parameters
    ----------
    **options : dict
        The other keywords of `trainDL`.

    Returns
    -------
    ndarray of shape (m, K)

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X = np.random.default_rng(0).random((8, 100))
    >>> spams.trainDL_Memory(X, K=12, lambda1=0.1, iter=10).shape
    (8, 12)
    """
    run = D, numThreads, batchsize, K, lambda1, 0.0, iter, t0, mode
    return trainDL(X, False, None, *run, posD=posD, verbose=False, **options)


@documented
def structTrainDL(
    X: MatrixLike,
    return_model: bool = False,
    model: Mapping[str, Any] | None = None,
    D: MatrixLike | None = None,
    graph: Mapping[str, Any] | None = None,
    tree: Mapping[str, Any] | None = None,
    numThreads: int = -1,
    tol: float = 1e-6,
    fixed_step: bool = True,
    ista: bool = False,
    batchsize: int = -1,
    K: int = -1,
    lambda1: float | None = None,
    lambda2: float = 1e-9,
    lambda3: float = 0.0,
    iter: int = -1,
    t0: float = 1e-5,
    regul: str = "none",
    posAlpha: bool = False,
    posD: bool = False,
    **options: Any,
) -> Any:
    """`trainDL`, with any penalty of `proximalFlat`, `proximalTree` or `proximalGraph`.

    The rest is as in `trainDL`.

    Parameters
    ----------
    graph, tree : dict or None
        The structure on the atoms that `regul` needs, if any.
    tol : float
        Accepted for SPAMS's sake.
    fixed_step, ista : bool
        Likewise.
    lambda1, lambda2, lambda3 : float
        The weights of the penalty. The first must be given.
    regul : str
        A penalty on one code, under the proximal functions' name for it.
    **options : dict
        The other keywords of `trainDL`.

    References
    ----------
    Jenatton, Mairal, Obozinski and Bach (2011), Proximal methods for hierarchical
    sparse coding, J. Mach. Learn. Res. 12.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X = np.random.default_rng(0).random((8, 100))
    >>> _, tree, K = spams.treeOfGroupStruct(spams.simpleGroupTree([2, 2]))
    >>> penalty = dict(tree=tree, regul="tree-l2", lambda1=0.1)
    >>> spams.structTrainDL(X, K=K, iter=10, verbose=False, **penalty).shape
    (8, 7)
    """
    weight = check_real("lambda1", lambda1, at_least=0)
    coding: dict[str, Any] = {"positive_code": posAlpha}
    if regul in ("l1", "elastic-net"):  # The homotopy is exact, and faster.
        coding |= {"alpha": weight, "ridge": lambda2 if regul != "l1" else 0.0}
    else:
        kind = next((name for name in ("tree", "graph") if name in regul), None)
        structure = tree if kind == "tree" else graph
        regularizer = Regularizer(kind, structure, regul, weight, lambda2, lambda3)
        coding["penalty"], coding["alpha"] = regularizer.unprepared((_n_atoms(K, D),))
    run = return_model, model, D, numThreads, batchsize, K, iter
    return _learn(X, coding, *run, posD=posD, **options)


@documented
def nnsc(
    X: MatrixLike,
    return_lasso: bool = False,
    model: Mapping[str, Any] | None = None,
    lambda1: float | None = None,
    numThreads: int = -1,
    batchsize: int = -1,
    K: int = -1,
    iter: int = -1,
    t0: float = 1e-5,
    clean: bool = True,
    rho: float = 1.0,
    modeParam: int = 0,
    batch: bool = False,
) -> Any:
    """Non-negative U and V that minimise |X - U V|^2 / 2 + lambda1 |V|_1.

    The rest is as in `trainDL`.

    Parameters
    ----------
    return_lasso : bool
        Whether to return V too.
    model : None
        Going on from a model needs `trainDL`, which also takes its dictionary.
    lambda1 : float
        The strength of the penalty. It must be given.
    K : int
        The number of atoms. It must be given.
    rho, modeParam : number
        Accepted for SPAMS's sake.

    Returns
    -------
    U : ndarray of shape (m, K)
    V : csc_matrix of shape (K, n_signals), if `return_lasso`

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X = np.random.default_rng(0).random((8, 100))
    >>> U, V = spams.nnsc(X, return_lasso=True, K=3, lambda1=0.1, iter=10)
    >>> U.shape, V.shape
    ((8, 3), (3, 100))
    """
    refuse({"model": model}, "", "model")
    coding = {
        "alpha": check_real("lambda1", lambda1, at_least=0),
        "positive_code": True,
    }
    run = False, None, None, numThreads, batchsize, K, iter
    U = _learn(X, coding, *run, posD=True, clean=clean, verbose=False, batch=batch)
    if not return_lasso:
        return U
    return U, lasso(X, U, lambda1=lambda1, pos=True, numThreads=numThreads)


@documented
def nmf(
    X: MatrixLike,
    return_lasso: bool = False,
    model: Mapping[str, Any] | None = None,
    numThreads: int = -1,
    batchsize: int = -1,
    K: int = -1,
    iter: int = -1,
    t0: float = 1e-5,
    clean: bool = True,
    rho: float = 1.0,
    modeParam: int = 0,
    batch: bool = False,
) -> Any:
    """Non-negative U and V that minimise |X - U V|^2.

    The rest is as in `nnsc`.

    Examples
    --------
    >>> import numpy as np
    >>> from ksparse.compat import spams
    >>> X = np.random.default_rng(0).random((8, 100))
    >>> spams.nmf(X, K=3, iter=10).shape
    (8, 3)
    """
    run = numThreads, batchsize, K, iter, t0, clean, rho, modeParam, batch
    return nnsc(X, return_lasso, model, 0.0, *run)
