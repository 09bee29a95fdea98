"""The standing promise, for the convex models of a whole table."""

import warnings

import numpy as np
from raw_promise import Subject, check_promise, trials

from ksparse import GraphicalLasso, MatrixCompletion, RobustPCA

EPSILON = np.finfo(float).eps


def correlations(data):
    centred = data.X - data.X.mean(axis=0, dtype=float)
    deviations = centred.std(axis=0)
    return (centred / deviations).T @ (centred / deviations) / len(centred), deviations


def likelihood(P, alpha, data):
    R, deviations = correlations(data)
    scaled = P * np.outer(deviations, deviations)
    log_det = 2 * np.log(np.linalg.cholesky(scaled).diagonal() / deviations).sum()
    edges = P - np.diag(P.diagonal())
    return np.vdot(R, scaled) - log_det + alpha * np.abs(edges).sum()


def likelihood_rounding(model, data):
    deviations = correlations(data)[1]
    return EPSILON * deviations @ np.abs(model.precision_) @ deviations


def sklearn_likelihood(model, data):
    from sklearn.covariance import graphical_lasso

    R, deviations = correlations(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            S = R * np.outer(deviations, deviations)
            P = graphical_lasso(S, model.alpha, max_iter=5)[1]
        return likelihood(P, model.alpha, data)
    except (FloatingPointError, ValueError):
        return np.inf


def with_holes(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.25, np.nan, X)


class Completion(MatrixCompletion):
    """Hides some entries of whatever table it is given."""

    def fit(self, X, y=None, **ignored):
        return super().fit(with_holes(X))


def make_completion(**options):
    def make(data, rng):
        spread = np.median(data.X.std(axis=0))
        alpha = 1 if options.get("standardize") else float(spread)
        alpha *= np.sqrt(max(data.X.shape)) * rng.choice([0.1, 0.5])
        return Completion(**{"alpha": alpha, "standardize": False} | options)

    return make


def completion(model, data):
    fitted = model.predict_entries(*np.ogrid[: len(data.X), : data.X.shape[1]])
    errors = (with_holes(data.X) - fitted) / model.column_scales_
    offsets = np.r_[model.row_offsets_, model.column_offsets_]
    squares = np.nansum(errors**2) + model.offset_ridge * offsets @ offsets
    trace_norm = np.linalg.norm(model.scores_ @ model.components_, "nuc")
    return squares / 2 + model.alpha_ * trace_norm


def completion_rounding(model, data):
    size = np.sqrt(np.nansum((data.X / model.column_scales_) ** 2))
    return 10 * EPSILON * size * np.sqrt(model.objective_)


def pursuit(model, data):
    L = model.low_rank_.astype(float)
    return np.linalg.norm(L, "nuc") + model.alpha_ * np.abs(data.X - L).sum()


def pursuit_rounding(model, data):
    L = model.low_rank_
    return np.finfo(L.dtype).eps * np.abs(L).sum(dtype=float)


COMPLETIONS = {
    "plain": {},
    "no_offsets": {"fit_offsets": False},
    "ridge": {"offset_ridge": 3},
    "standardized": {"standardize": True},
    "search": {"alpha": None},
}
SUBJECTS = [
    Subject(
        "GraphicalLasso",
        lambda data, rng: GraphicalLasso(rng.choice([0.01, 0.2])),
        lambda model, data: likelihood(model.precision_, model.alpha, data),
        target=None,
        shapes=((120, 6), (20, 30)),
        rival=sklearn_likelihood,
        rounding=likelihood_rounding,
    ),
    *(
        Subject(
            f"MatrixCompletion_{name}",
            make_completion(**options),
            completion,
            target=None,
            shapes=((60, 8), (15, 30)),
            large=((330, 310),) if name == "standardized" else (),  # For Lanczos.
            rounding=completion_rounding,
        )
        for name, options in COMPLETIONS.items()
    ),
    Subject(
        "RobustPCA",
        lambda data, rng: RobustPCA(),
        pursuit,
        target=None,
        shapes=((120, 6), (15, 30)),
        large=((130, 105),),  # Wide enough to track a subspace.
        rounding=pursuit_rounding,
    ),
]


@trials(SUBJECTS)
def test_a_fit_is_right_or_says_that_it_is_not(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
