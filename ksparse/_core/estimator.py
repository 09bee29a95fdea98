"""scikit-learn's estimator protocol, without importing scikit-learn."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np

from .aliases import Array, ArrayLike, Floats, Items, SamplesLike, TargetsLike
from .arguments import check_flags, check_random_state
from .dispatch import ROOT
from .exceptions import NotFittedError, compatible, warn
from .machine import thread_count
from .parameters import Parameterized
from .sparse_arrays import as_matrix
from .tags import older_sklearn_tags, sklearn_tags
from .targets import check_labels, check_real_target
from .threads import Team, team_of
from .validation import check_same_names, check_sample_weight, feature_names

_NOT_METADATA = ("X", "y", "X_test", "Xy", "check_input")
_F = TypeVar("_F", bound=Callable[..., Any])


def all_or_nothing(fit: _F) -> _F:
    """Leave the estimator as it was when `fit` fails or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            result = fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        state = vars(self)  # Users read the fitted attributes.
        state.update({k: as_matrix(v) for k, v in state.items() if k[-1] == "_"})
        return result

    return cast(_F, guarded)


class Estimator(Parameterized):
    """Remembers the columns of the training data, and holds new data to them."""

    n_features_in_: int
    feature_names_in_: Array
    # Arguments that mean the same on every estimator that takes them.
    fit_intercept: bool
    class_weight: Any
    warm_start: bool
    max_time: float | None
    random_state: Any
    n_jobs: int | None
    verbose: bool | int

    _kind: str | None = None
    _reads_blocks = False  # See `blockwise.py`.
    _traits: tuple[str, ...] = ()  # Added to those of the bases. See `tags.py`.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{ROOT}."):  # A user's own method stays as it is.
            for name in {"fit", "partial_fit"} & vars(cls).keys():
                setattr(cls, name, all_or_nothing(vars(cls)[name]))

    def __sklearn_is_fitted__(self) -> bool:
        return any(name[-1] == "_" for name in reversed(vars(self)))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            message = f"This {type(self).__name__} is not fitted yet: call fit first"
            raise compatible(NotFittedError, message)

    def _team(self) -> AbstractContextManager[Team]:
        """The threads that `n_jobs` asks for."""
        return team_of(thread_count(self.n_jobs))

    def _rng(self) -> np.random.Generator:
        return check_random_state(self.random_state)

    def _starts_warm(self) -> bool:
        """Whether `warm_start` has a last fit to go on from. Ask before setting state."""
        check_flags(warm_start=self.warm_start)
        return bool(self.warm_start and self.__sklearn_is_fitted__())

    def _record_features(self, given: Any, X: Items) -> None:
        """Note the columns of X, the checked form of `given`."""
        vars(self).pop("n_features_in_", None)
        vars(self).pop("feature_names_in_", None)
        if getattr(X, "ndim", None) == 2:
            self.n_features_in_ = X.shape[1]
        if (names := feature_names(given)) is not None:
            self.feature_names_in_ = names

    def _check_features(self, given: Any, X: Items) -> None:
        """Refuse X, the checked form of `given`, if its columns are not the fit's."""
        model = type(self).__name__
        names, fitted = feature_names(given), getattr(self, "feature_names_in_", None)
        if names is None and fitted is not None:
            warn(
                f"X does not have valid feature names, but {model} was fitted with "
                "feature names"
            )
        check_same_names(given, fitted)
        expected = getattr(self, "n_features_in_", None)
        if (
            expected is not None
            and getattr(X, "ndim", 0) == 2
            and X.shape[1] != expected
        ):
            raise ValueError(
                f"X has {X.shape[1]} features, but {model} is expecting {expected} "
                "features as input"
            )

    def _all_traits(self) -> set[str]:
        """A model adds here those that depend on its arguments."""
        lists = (vars(cls).get("_traits", ()) for cls in type(self).__mro__)
        return set().union(*lists)

    def __sklearn_tags__(self) -> Any:
        return sklearn_tags(self._kind, self._all_traits())

    # Before 1.6, scikit-learn reads these two in its place.
    @property
    def _estimator_type(self) -> str | None:
        return self._kind

    def _more_tags(self) -> dict[str, Any]:
        return older_sklearn_tags(self._kind, self._all_traits())

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        twin = type(self)(**clone(self.get_params(deep=False), safe=False))
        for name in {"_requests", "_sklearn_output_config"} & vars(self).keys():
            vars(twin)[name] = deepcopy(vars(self)[name])
        return twin

    def _routable(self, method: str) -> list[str]:
        if not hasattr(self, method):
            return []
        names = inspect.signature(getattr(self, method)).parameters
        return [name for name in names if name not in _NOT_METADATA]

    def _request(self, method: str, aliases: dict[str, Any]) -> Self:
        if unknown := aliases.keys() - self._routable(method):
            raise TypeError(f"{method} takes no metadata named {sorted(unknown)}")
        requests = vars(self).setdefault("_requests", {})
        requests.setdefault(method, {}).update(aliases)
        return self

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Say which metadata scikit-learn should route to `fit`."""
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Say which metadata scikit-learn should route to `partial_fit`."""
        return self._request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Say which metadata scikit-learn should route to `score`."""
        return self._request("score", aliases)

    def get_metadata_routing(self) -> Any:
        """The requests, in the form that scikit-learn's meta-estimators read."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            aliases = vars(self).get("_requests", {}).get(method, {})
            for name in self._routable(method):
                getattr(routing, method).add_request(
                    param=name, alias=aliases.get(name)
                )
        return routing


class Classifier(Estimator):
    classes_: Array
    _kind = "classifier"

    def predict(self, X: SamplesLike) -> Array:
        raise NotImplementedError

    def score(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Accuracy. A sample with several labels counts when all are right."""
        predicted = np.asarray(self.predict(X))
        y = check_labels(y, len(predicted), multi_label=predicted.ndim == 2)
        if y.shape != predicted.shape:
            raise ValueError(f"y has shape {y.shape}, not {predicted.shape}")
        if (y.dtype.kind in "biuf") != (predicted.dtype.kind in "biuf"):
            raise ValueError("y and the fitted classes mix strings with numbers")
        right = (predicted == y).reshape(len(y), -1).all(axis=1)
        return float(
            np.average(right, weights=check_sample_weight(sample_weight, len(y)))
        )


class Regressor(Estimator):
    _kind = "regressor"

    def predict(self, X: SamplesLike) -> Floats:
        raise NotImplementedError

    def score(
        self, X: SamplesLike, y: TargetsLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """The coefficient of determination, averaged over the targets."""
        predicted = np.asarray(self.predict(X))
        n = len(predicted)
        y = check_real_target(y, n, multi_output=True).reshape(n, -1)
        if y.size != predicted.size:
            raise ValueError(f"y has shape {y.shape}, not {predicted.shape}")
        weights = check_sample_weight(sample_weight, n)
        residual = weights @ (y - predicted.reshape(n, -1)) ** 2
        total = weights @ (y - np.average(y, axis=0, weights=weights)) ** 2
        # A constant target scores 1 if it is met and 0 if not.
        unexplained = np.divide(
            residual, total, out=1.0 * (residual > 0), where=total > 0
        )
        return float(1 - unexplained.mean())
