"""Fast kernel methods and sparse methods."""

from . import _bootstrap

__version__ = "0.1.0"

if _bootstrap.is_built(__name__):
    from . import datasets, io, kernels, losses, metrics, penalties
    from ._core.exceptions import ConvergenceWarning, NotFittedError
    from .models.graphical_lasso import GraphicalLasso
    from .models.linear.elastic_net import ElasticNet, Lasso, enet_path, lasso_path
    from .models.linear.elastic_net_cv import ElasticNetCV, LassoCV
    from .models.linear.greedy import GreedyRegressor
    from .models.linear.group_lasso import GroupLasso, GroupLassoCV, MultiTaskLasso
    from .models.linear.lars import LassoLars, lars_path
    from .models.linear.logistic import LogisticRegression
    from .models.linear.logistic_cv import LogisticRegressionCV
    from .models.linear.penalized import (
        PenalizedClassifier,
        PenalizedRegressor,
        penalized_path,
    )
    from .models.sparse_coding import sparse_encode
    from .models.svm.classifiers import SVC, NuSVC
    from .models.svm.one_class import OneClassSVM
    from .models.svm.paths import AsymmetryPath, SVMPath, asymmetry_path, svm_path
    from .models.svm.regressors import SVR, NuSVR
    from .models.svm.tuning import SVCCV, SVRCV
else:
    _bootstrap.switch_to_installed(__name__)

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "AsymmetryPath",
    "ConvergenceWarning",
    "ElasticNet",
    "ElasticNetCV",
    "GraphicalLasso",
    "GreedyRegressor",
    "GroupLasso",
    "GroupLassoCV",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskLasso",
    "NotFittedError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PenalizedClassifier",
    "PenalizedRegressor",
    "SVMPath",
    "asymmetry_path",
    "datasets",
    "enet_path",
    "io",
    "kernels",
    "lars_path",
    "lasso_path",
    "losses",
    "metrics",
    "penalized_path",
    "penalties",
    "sparse_encode",
    "svm_path",
]
