"""Dictionary learning, and NMF by the same method."""

from typing import Any

import numpy as np

from ..._core.aliases import Floats
from ..._core.arguments import check_integer, check_real
from ..._core.machine import thread_count
from ..._core.validation import result_type
from ...models.matrices.dictionary import DictionaryLearning
from ...solvers.stopping import UNLIMITED
from ._arguments import check_keys, columns, refuse
from ._coding import lasso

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


def trainDL(
    X: Any,
    return_model: bool = False,
    model: Any = None,
    D: Any = None,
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
    """The dictionary, and on request a `model` to go on from. A negative `iter` is seconds.

    Modes 0 to 2 are `lasso`'s, and in 3 to 5 lambda1 is `omp`'s L, eps and lambda1.
    """
    refuse(
        options,
        "rho iter_updateD modeParam logName",
        "expand whiten stochastic_deprecated log_deprecated",
    )
    if K == -1 and D is None:
        raise ValueError("trainDL needs K, or a dictionary D to start from")
    signals, n_threads = columns(X, "X", sparse=True), thread_count(numThreads)
    penalty, limit = _MODES[check_integer("mode", mode, 0, 5)]
    if posAlpha and penalty == "l0":
        raise ValueError(f"ksparse lacks SPAMS's option posAlpha in mode {mode}")
    l2, l1, variation = (
        (1, 0, 0),
        (1, gamma1, 0),
        (1, gamma1, gamma2),
        (1 - gamma1, gamma1, 0),
    )[check_integer("modeD", modeD, 0, 3)]
    size = 256 * (n_threads + 1) if batchsize == -1 else batchsize
    learner = DictionaryLearning(
        K if D is None else None,
        penalty=penalty,
        ridge=lambda2 if penalty == "l1" else 0.0,
        positive_code=posAlpha,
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
    ).set_params(**{limit: check_real("lambda1", lambda1, at_least=0)})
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


def nmf(
    X: Any,
    return_lasso: bool = False,
    model: Any = None,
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
    """Non-negative U, and on request the CSC V for which U V is nearest to X."""
    refuse({"model": model}, "", "model")
    U = trainDL(
        X,
        numThreads=numThreads,
        batchsize=batchsize,
        K=K,
        lambda1=0,
        lambda2=0,
        iter=iter,
        posAlpha=True,
        posD=True,
        clean=clean,
        verbose=False,
        batch=batch,
    )
    if not return_lasso:
        return U
    return U, lasso(X, U, lambda1=0, pos=True, numThreads=numThreads)
