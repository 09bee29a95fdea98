"""Every public estimator, set up to be quick on a small table."""

import inspect
import warnings

import numpy as np
from support import dense

import ksparse
from ksparse._core.estimator import Classifier, Estimator, Regressor

CLASSES = {
    name: kind
    for module in (ksparse, ksparse.vision)
    for name, kind in inspect.getmembers(module)
    if inspect.isclass(kind) and issubclass(kind, Estimator)
}
NEED_Y = Regressor, ksparse.RankSVM, ksparse.StabilitySelection
QUICK = {
    "Cs": 3,
    "gammas": 2,
    "cv": 3,
    "n_components": 2,
    "n_clusters": 2,
    "n_words": 3,
    "alpha": 0.05,
    "nu": 0.3,
}


def make(name):
    model = CLASSES[name]()
    if name == "SparseCoder":
        return model.set_params(
            dictionary=np.tri(6, 4) + np.eye(6, 4), transform_n_nonzero_coefs=2
        )
    keys = QUICK.keys() & model.get_params()
    keys -= {"gammas"} if name == "KernelRidgeCV" else set()  # Its kernel is linear.
    keys -= {"alpha"} if "C" in model.get_params() else set()  # It is 1 / C.
    return model.set_params(**{key: QUICK[key] for key in keys})


def table(n=40):
    """Non-negative, with zeros, so that every model takes it."""
    rng = np.random.default_rng(0)
    return rng.random((n, 4)) * (rng.random((n, 4)) < 0.7)


def fit(model, X):
    """To targets that follow `table`."""
    n = X.shape[0]
    t = table()[:n] @ [2, -1, 0, 1] + np.sin(np.arange(n)) / 4
    if type(model).__name__.startswith("MultiTask"):
        return model.fit(X, np.c_[t, t**2])
    if hasattr(model, "predict_survival"):
        return model.fit(X, np.c_[t, np.arange(n) % 4 < 3])
    if isinstance(model, Classifier):
        return model.fit(X, np.digitize(t, [0.3, 1]))
    return model.fit(X, t if isinstance(model, NEED_Y) else None)


def output(model, X):
    for method in ("decision_function", "transform", "predict"):
        if hasattr(model, method):
            return dense(getattr(model, method)(X)).astype(float)
    return model.precision_


def fitted(name, X=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ksparse.ConvergenceWarning)
        return fit(make(name), table() if X is None else X)
