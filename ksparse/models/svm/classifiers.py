"""Support vector classifiers."""

import math

from ..._core.arguments import check_real
from ..._core.parameters import KW_ONLY, public_fields
from .classifier_base import SVMClassifier
from .formulations import Classification, Formulation, NuClassification


@public_fields()
class SVC(SVMClassifier):
    """Minimise |w|^2 / 2 + C sum_i weight_i max(0, 1 - y_i (<w, phi(x_i)> + b)).

    Parameters
    ----------
    C : the cost of a margin error. Infinity asks for a hard margin.
    kernel : "rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "cosine", "precomputed",
        a kernel object, or
        a callable that returns the Gram matrix of two collections of samples.
    degree, gamma, coef0 : the parameters of a kernel that is given by name.
    tol : the largest violation of the optimality conditions, as in LIBSVM. The fit
        goes on until `dual_gap_` is also within 10 `tol` of `objective_`.
    rank : fit in the span of so many training samples, the centres, in time that is linear in
        the rows. The machines share them as `support_vectors_`, and each has a row of
        `dual_coef_`. Many rows are streamed, and then only the rule on `dual_gap_` applies.
    class_weight : None, "balanced", or a dict of factors on C.
    probability : fit Platt's sigmoids on 5 folds. `predict` is then their argmax.
    multi_class : "ovo" trains a machine for each pair of classes, "ovr" for each
        class. Several labels a sample always get one machine each.
    decision_function_shape : "ovr" for a score per class, "ovo" per pair.
    break_ties : settle tied votes by the decision values.
    random_state : seeds the folds behind the probabilities, and the centres.
    solver : "smo" stops at `tol`. "simplesvm", an active set, is exact to rounding.
        "auto" is SMO, and hands over to the active set if it stalls.
    shrinking : set aside the variables that seem settled.
    cache_size : megabytes of kernel rows; "auto" is up to half the free memory.
    max_iter : a limit on each machine's steps.
    max_time : a limit on the fit's seconds. The closing pass prepares the kernel, finds
        the intercept from a few rows, and gives each machine not yet begun a stand-in.
        `dual_gap_` is inf if a machine or a pass over the kernel was left unfinished.
    warm_start : start from the last fit's coefficients, matched by row.
    n_jobs : threads; None is every core.
    verbose : show progress.

    Attributes
    ----------
    objective_ : the objective above, summed over the machines.
    dual_gap_ : a bound on how far `objective_` is above its minimum.
    kernel_ : the fitted kernel.

    The other attributes are scikit-learn's.
    """

    _: KW_ONLY
    C: float = 1.0
    rank: int | None = None

    def _formulation(self) -> Formulation:
        return Classification(check_real("C", self.C, above=0, at_most=math.inf))


@public_fields()
class NuSVC(SVMClassifier):
    """Minimise |w|^2 / 2 - nu W rho + sum_i weight_i max(0, rho - y_i f(x_i)).

    W is the total weight. At most a share `nu` of it lies inside the margin, and at
    least that share is on support vectors. Decision values are divided by the
    margin rho, and a problem that has none raises ValueError. `max_time` limits the
    fit's seconds, but for `SVC`'s closing pass: the kernel's preparation, the intercept
    and stand-ins. The other parameters and the attributes are those of `SVC`, but for `rank`.
    """

    _: KW_ONLY
    nu: float = 0.5

    def _formulation(self) -> Formulation:
        return NuClassification(check_real("nu", self.nu, above=0, at_most=1))
