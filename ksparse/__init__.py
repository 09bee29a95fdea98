"""Fast kernel methods and sparse methods."""

from . import _bootstrap

__version__ = "0.1.0"

if _bootstrap.is_built(__name__):
    from . import (
        compat,
        datasets,
        io,
        kernels,
        losses,
        metrics,
        penalties,
        plot,
        vision,
    )
    from ._core.cluster import parallel
    from ._core.exceptions import ConvergenceWarning, NotFittedError
    from ._core.stored import _unpickle  # noqa: F401
    from .models.graphical_lasso import GraphicalLasso
    from .models.kernel.cholesky import IncompleteCholesky
    from .models.kernel.joint_svc import JointSVC
    from .models.kernel.kmeans import KernelKMeans
    from .models.kernel.logistic import KernelLogisticRegression
    from .models.kernel.neighbors import (
        KernelNearestMean,
        KernelNeighborsClassifier,
        KernelNeighborsRegressor,
    )
    from .models.kernel.pca import KernelPCA
    from .models.kernel.rank_svm import RankSVM
    from .models.kernel.ridge import KernelRidge, KernelRidgeCV
    from .models.kernel_learning.hkl import HKLClassifier, HKLRegressor
    from .models.kernel_learning.hkl_cv import HKLClassifierCV, HKLRegressorCV
    from .models.kernel_learning.mkl import MKLClassifier, MKLRegressor, mkl_path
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
    from .models.linear.sgd import SGDClassifier
    from .models.linear.svc import LinearSVC
    from .models.matrices.completion import MatrixCompletion
    from .models.matrices.dictionary import DictionaryLearning
    from .models.matrices.nmf import NMF
    from .models.matrices.robust_pca import RobustPCA
    from .models.matrices.sparse_pca import SparsePCA
    from .models.sparse_coding import sparse_encode
    from .models.svm.classifiers import SVC, NuSVC
    from .models.svm.one_class import OneClassSVM
    from .models.svm.paths import AsymmetryPath, SVMPath, asymmetry_path, svm_path
    from .models.svm.regressors import SVR, NuSVR
    from .models.svm.tuning import SVCCV, SVRCV
else:
    _bootstrap.switch_to_installed(__name__)

__all__ = [
    "NMF",
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "AsymmetryPath",
    "ConvergenceWarning",
    "DictionaryLearning",
    "ElasticNet",
    "ElasticNetCV",
    "GraphicalLasso",
    "GreedyRegressor",
    "GroupLasso",
    "GroupLassoCV",
    "HKLClassifier",
    "HKLClassifierCV",
    "HKLRegressor",
    "HKLRegressorCV",
    "IncompleteCholesky",
    "JointSVC",
    "KernelKMeans",
    "KernelLogisticRegression",
    "KernelNearestMean",
    "KernelNeighborsClassifier",
    "KernelNeighborsRegressor",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MKLClassifier",
    "MKLRegressor",
    "MatrixCompletion",
    "MultiTaskLasso",
    "NotFittedError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PenalizedClassifier",
    "PenalizedRegressor",
    "RankSVM",
    "RobustPCA",
    "SGDClassifier",
    "SVMPath",
    "SparsePCA",
    "asymmetry_path",
    "compat",
    "datasets",
    "enet_path",
    "io",
    "kernels",
    "lars_path",
    "lasso_path",
    "losses",
    "metrics",
    "mkl_path",
    "parallel",
    "penalized_path",
    "penalties",
    "plot",
    "sparse_encode",
    "svm_path",
    "vision",
]
