"""What each stored format changed, as steps that bring an older object up to date.

A step edits a plain dict of attributes. It states the old values itself and imports
no model, so that no later change of a default can reach a stored one.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

FORMAT_VERSION = 8

Attributes: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Attributes], None]


def _added(**arguments: Any) -> Step:
    """New constructor arguments, each at the value that keeps the old behaviour."""

    def add(attributes: Attributes) -> None:
        for name, value in arguments.items():
            attributes.setdefault(name, value)

    return add


def _resolve_hkl_basis(attributes: Attributes) -> None:
    """Format 1 left a default degree and gamma as None, to be looked up in `predict`."""
    basis, degree, gamma, edges = attributes.get("_setting", [None] * 4)
    if isinstance(basis, str):
        default_degree, default_gamma = {
            "polynomial": (4, None),
            "gaussian-eigen": (8, 0.2),
            "hermite": (4, None),
            "gauss-hermite": (8, 0.5 / attributes["n_features_in_"]),
            "anova": (6, 0.5),
            "spline": (6, None),
        }[basis]
        resolved = degree or default_degree, gamma or default_gamma
        attributes["_setting"] = basis, *resolved, edges


def _name_the_form(attributes: Attributes) -> None:
    """Format 1 told the form of a fit by which attributes there were."""
    form = "expansion" if "support_" in attributes else "weights"
    attributes["_form"] = form if "_factors" in attributes else None


def _mark_any_width(attributes: Attributes) -> None:
    """In format 1, only an SVM from a LIBSVM file had sparse vectors and no width."""
    sparse = hasattr(attributes.get("support_vectors_"), "indptr")
    attributes["_any_width"] = sparse and "n_features_in_" not in attributes


def _keep_column_units(attributes: Attributes) -> None:
    """Format 2 completed a table in the units that it came in."""
    attributes.setdefault("standardize", None)
    if "column_offsets_" in attributes:
        p = len(attributes["column_offsets_"])
        attributes.setdefault("column_means_", np.zeros(p))
        attributes.setdefault("column_scales_", np.ones(p))


def _mark_no_path(attributes: Attributes) -> None:
    """In format 3, a search did not keep the path of all its data."""
    if "alpha_" in attributes:
        attributes["_path"] = None


def _mark_identity_link(attributes: Attributes) -> None:
    """Format 3 had no loss with a log link."""
    if "objective_" in attributes:
        attributes["_log_link"] = False


def _mark_no_centres(attributes: Attributes) -> None:
    """In format 4, every SVM had support vectors of its own."""
    if "support_" in attributes:
        attributes["_on_centres"] = False


def _mark_no_effects(attributes: Attributes) -> None:
    """In format 5, HKL read no tables, and kept nothing of the training rows."""
    if "_terms" in attributes:
        attributes.update(
            effects_=None, _levels=None, _effects=None, _outline=None, _link=None
        )
        if "alpha_" in attributes:
            attributes["basis_"] = attributes["_setting"][0]


# By the format that they lead to: the public classes concerned, and the step.
_STEPS: dict[int, list[tuple[str, Step]]] = {
    2: [
        (
            "HKLClassifier HKLClassifierCV HKLRegressor HKLRegressorCV",
            _resolve_hkl_basis,
        ),
        (
            "JointSVC KernelKMeans KernelLogisticRegression KernelNearestMean KernelPCA "
            "KernelRidge KernelRidgeCV PenalizedClassifier PenalizedRegressor RankSVM",
            _name_the_form,
        ),
        ("NuSVC NuSVR OneClassSVM SVC SVR", _mark_any_width),
        (
            "IncompleteCholesky KernelNearestMean KernelNeighborsClassifier KernelPCA "
            "KernelNeighborsRegressor KernelRidge KernelRidgeCV vision.VisualWords",
            _added(max_time=None),
        ),
    ],
    3: [("MatrixCompletion", _keep_column_units)],
    4: [
        (
            "ElasticNet ElasticNetCV GroupLasso GroupLassoCV LassoLars MultiTaskLasso "
            "Lasso LassoCV",
            _added(standardize=False),
        ),
        ("ElasticNetCV GroupLassoCV LassoCV", _mark_no_path),
        (
            "LogisticRegression LogisticRegressionCV PenalizedClassifier PenalizedRegressor",
            _added(standardize=False, penalty_weights=None),
        ),
        ("PenalizedRegressor", _mark_identity_link),
        ("penalties.ElasticNet penalties.L2", _added(weights=None)),
    ],
    5: [
        ("OneClassSVM SVC SVCCV SVR SVRCV", _added(rank=None)),
        ("OneClassSVM SVR SVRCV", _added(random_state=None)),
        ("NuSVC NuSVR OneClassSVM SVC SVR", _mark_no_centres),
        ("KernelRidge KernelRidgeCV", _added(tol=1e-4)),
        ("KernelRidgeCV", _added(gammas=None)),
    ],
    6: [
        ("HKLClassifier HKLClassifierCV", _added(max_order=None, loss="logistic")),
        ("HKLRegressor HKLRegressorCV", _added(max_order=None, loss="square")),
        ("HKLClassifier HKLClassifierCV HKLRegressor HKLRegressorCV", _mark_no_effects),
        (
            "HKLClassifier HKLClassifierCV HKLRegressor HKLRegressorCV",
            _added(reverse_complement=False),
        ),
        ("kernels.TreeWalk kernels.Walk", _added(edge_labels=None)),
        ("kernels.Graph", _added(_edge_labels=None)),
    ],
    7: [("LogisticRegression LogisticRegressionCV", _added(penalty="deprecated"))],
    8: [
        ("LogisticRegression", _added(alpha=1.0)),
        ("LogisticRegressionCV", _added(alphas=10)),
    ],
}


def steps_since(version: int, names: set[str]) -> list[Step]:
    """What an instance of the classes `names` needs, in order."""
    return [
        step
        for later in range(version + 1, FORMAT_VERSION + 1)
        for classes, step in _STEPS[later]
        if names.intersection(classes.split())
    ]
