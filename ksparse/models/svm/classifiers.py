"""Support vector classifiers."""

import math

from ..._core.arguments import check_real
from ..._core.parameters import KW_ONLY, public_fields
from .classifier_base import SVMClassifier
from .formulations import Classification, Formulation, NuClassification


@public_fields()
class SVC(SVMClassifier):
    """A support vector classifier.

    Minimise |w|^2 / 2 + C sum_i weight_i max(0, 1 - y_i (<w, phi(x_i)> + b)).

    Parameters
    ----------
    C
        The cost of a margin error. Infinity asks for a hard margin.
    tol
        The largest violation of the optimality conditions, as in LIBSVM. The fit goes on
        until `dual_gap_` is also within 10 `tol` of `objective_`.
    rank
        Fit in the span of so many training samples, the centres, in time that is linear in
        the rows. The machines share them as `support_vectors_`, and each has a row of
        `dual_coef_`. Many rows are streamed, and then only the rule on `dual_gap_` applies.
    class_weight
        None, "balanced", or a dict of factors on C.
    probability : bool
        Fit Platt's sigmoids on 5 folds. `predict` is then their argmax.
    multi_class : "ovo" or "ovr"
        "ovo" trains a machine for each pair of classes, "ovr" for each class. Several
        labels a sample always get one machine each.
    decision_function_shape : "ovr" or "ovo"
        "ovr" for a score per class, "ovo" per pair.
    break_ties : bool
        Settle tied votes by the decision values.
    random_state
        Seeds the folds behind the probabilities, and the centres.
    solver : "auto", "smo" or "simplesvm"
        "smo" stops at `tol`. "simplesvm", an active set, is exact to rounding. "auto" is
        SMO, and hands over to the active set if it stalls.
    shrinking : bool
        Set aside the variables that seem settled.
    cache_size
        Megabytes of kernel rows; "auto" is up to half the free memory.
    max_iter
        A limit on each machine's steps. -1 allows 20 million, and 2000 more a row.
    max_time
        A limit on the fit's seconds. The closing pass prepares the kernel, finds the
        intercept from a few rows, and gives each machine not yet begun a stand-in.
        `dual_gap_` is inf if a machine or a pass over the kernel was left unfinished.
    warm_start
        Start from the last fit's coefficients, matched by row.

    Attributes
    ----------
    objective_
        The final objective, summed over the machines.
    dual_gap_
        A bound on how far `objective_` is above its minimum.
    support_
        The rows of X that are support vectors, by class.
    support_vectors_ : ndarray, sparse matrix or list, of length n_support
        Those samples.
    n_support_ : ndarray of shape (n_classes,)
        How many each class has.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support)
        Their signed coefficients, laid out as in LIBSVM. With "ovr" or `rank`, each machine
        has a row.
    coef_ : ndarray of shape (n_machines, n_features)
        Each machine's w, under the linear kernel.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's b. Pairs are in the order (0, 1), (0, 2), and so on.
    classes_
    class_weight_ : ndarray of shape (n_classes,)
        The factors on C.
    probA_, probB_ : ndarray of shape (n_machines,)
        Platt's slopes and constants. Empty without `probability`.
    n_iter_ : ndarray of shape (n_machines,)
        Each machine's steps.
    fit_status_ : int
        0 if the fit converged, and else 1.
    shape_fit_ : tuple of int
        The shape of X.
    kernel_

    References
    ----------
    Cortes and Vapnik (1995), Support-vector networks, Machine Learning 20(3).

    Fan, Chen and Lin (2005), Working set selection using second order information for
    training support vector machines, J. Mach. Learn. Res. 6.

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.SVC(C=10).fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    _: KW_ONLY
    C: float = 1.0
    rank: int | None = None

    def _formulation(self) -> Formulation:
        return Classification(check_real("C", self.C, above=0, at_most=math.inf))


@public_fields()
class NuSVC(SVMClassifier):
    """A support vector classifier whose share of margin errors is bounded.

    Minimise |w|^2 / 2 - nu W rho + sum_i weight_i max(0, rho - y_i f(x_i)).

    W is the total weight. Decision values are divided by the margin rho, and a problem that
    has none raises ValueError.

    The rest is as in `SVC`.

    Parameters
    ----------
    nu : float
        At most this share of W lies inside the margin, and at least this share is on
        support vectors.
    class_weight
        A factor on the weights of each class's samples, or "balanced".

    References
    ----------
    Schölkopf, Smola, Williamson and Bartlett (2000), New support vector algorithms, Neural
    Computation 12(5).

    Examples
    --------
    >>> import ksparse
    >>> X, y = ksparse.datasets.load_digits(n_class=4)
    >>> model = ksparse.NuSVC(nu=0.1).fit(X[::2], y[::2])
    >>> print(model.predict(X[1:9:2]), y[1:9:2])
    [1 3 1 3] [1 3 1 3]
    """

    _: KW_ONLY
    nu: float = 0.5

    def _formulation(self) -> Formulation:
        return NuClassification(check_real("nu", self.nu, above=0, at_most=1))
