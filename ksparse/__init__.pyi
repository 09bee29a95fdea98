from . import (
    compat as compat,
    datasets as datasets,
    io as io,
    kernels as kernels,
    losses as losses,
    metrics as metrics,
    penalties as penalties,
    plot as plot,
    vision as vision,
)
from ._core.cluster import parallel as parallel
from ._core.exceptions import (
    ConvergenceWarning as ConvergenceWarning,
    NotFittedError as NotFittedError,
)
from ._core.stored import _unpickle as _unpickle
from .models.graphical_lasso import GraphicalLasso as GraphicalLasso
from .models.graphical_lasso_cv import GraphicalLassoCV as GraphicalLassoCV
from .models.kernel.cholesky import IncompleteCholesky as IncompleteCholesky
from .models.kernel.joint_svc import JointSVC as JointSVC
from .models.kernel.kmeans import KernelKMeans as KernelKMeans
from .models.kernel.logistic import KernelLogisticRegression as KernelLogisticRegression
from .models.kernel.logistic_cv import (
    KernelLogisticRegressionCV as KernelLogisticRegressionCV,
)
from .models.kernel.neighbors import (
    KernelNearestMean as KernelNearestMean,
    KernelNeighborsClassifier as KernelNeighborsClassifier,
    KernelNeighborsRegressor as KernelNeighborsRegressor,
)
from .models.kernel.nystroem import Nystroem as Nystroem
from .models.kernel.pairwise import _by_pairs as _by_pairs
from .models.kernel.pca import KernelPCA as KernelPCA
from .models.kernel.rank_svm import RankSVM as RankSVM
from .models.kernel.ridge import KernelRidge as KernelRidge
from .models.kernel.ridge_cv import KernelRidgeCV as KernelRidgeCV
from .models.kernel_learning.hkl import (
    HKLClassifier as HKLClassifier,
    HKLRegressor as HKLRegressor,
)
from .models.kernel_learning.hkl_cv import (
    HKLClassifierCV as HKLClassifierCV,
    HKLRegressorCV as HKLRegressorCV,
)
from .models.kernel_learning.learned import (
    LearnedKernelClassifier as LearnedKernelClassifier,
    LearnedKernelRegressor as LearnedKernelRegressor,
)
from .models.kernel_learning.mkl import (
    MKLClassifier as MKLClassifier,
    MKLRegressor as MKLRegressor,
    mkl_path as mkl_path,
)
from .models.linear.cox import (
    CoxRegressor as CoxRegressor,
    CoxRegressorCV as CoxRegressorCV,
)
from .models.linear.elastic_net import (
    ElasticNet as ElasticNet,
    Lasso as Lasso,
    enet_path as enet_path,
    lasso_path as lasso_path,
)
from .models.linear.elastic_net_cv import (
    ElasticNetCV as ElasticNetCV,
    LassoCV as LassoCV,
)
from .models.linear.greedy import (
    GreedyRegressor as GreedyRegressor,
    OrthogonalMatchingPursuit as OrthogonalMatchingPursuit,
)
from .models.linear.group_lasso import (
    GroupLasso as GroupLasso,
    GroupLassoCV as GroupLassoCV,
)
from .models.linear.lars import LassoLars as LassoLars, lars_path as lars_path
from .models.linear.lars_search import (
    LassoLarsCV as LassoLarsCV,
    LassoLarsIC as LassoLarsIC,
)
from .models.linear.logistic import LogisticRegression as LogisticRegression
from .models.linear.logistic_cv import LogisticRegressionCV as LogisticRegressionCV
from .models.linear.multi_task import (
    MultiTaskElasticNet as MultiTaskElasticNet,
    MultiTaskElasticNetCV as MultiTaskElasticNetCV,
    MultiTaskLasso as MultiTaskLasso,
    MultiTaskLassoCV as MultiTaskLassoCV,
)
from .models.linear.penalized import (
    PenalizedClassifier as PenalizedClassifier,
    PenalizedRegressor as PenalizedRegressor,
    penalized_path as penalized_path,
)
from .models.linear.penalized_cv import (
    PenalizedClassifierCV as PenalizedClassifierCV,
    PenalizedRegressorCV as PenalizedRegressorCV,
)
from .models.linear.sgd import SGDClassifier as SGDClassifier
from .models.linear.stability import StabilitySelection as StabilitySelection
from .models.linear.svc import LinearSVC as LinearSVC
from .models.linear.svr import LinearSVR as LinearSVR
from .models.linear.useful_costs import l1_min_c as l1_min_c
from .models.matrices.coder import SparseCoder as SparseCoder
from .models.matrices.completion import MatrixCompletion as MatrixCompletion
from .models.matrices.dictionary import DictionaryLearning as DictionaryLearning
from .models.matrices.mini_batch import (
    MiniBatchDictionaryLearning as MiniBatchDictionaryLearning,
)
from .models.matrices.nmf import NMF as NMF
from .models.matrices.robust_pca import RobustPCA as RobustPCA
from .models.matrices.sparse_pca import SparsePCA as SparsePCA
from .models.sparse_coding import sparse_encode as sparse_encode
from .models.svm.classifiers import SVC as SVC, NuSVC as NuSVC
from .models.svm.one_class import OneClassSVM as OneClassSVM
from .models.svm.paths import (
    AsymmetryPath as AsymmetryPath,
    SVMPath as SVMPath,
    asymmetry_path as asymmetry_path,
    svm_path as svm_path,
)
from .models.svm.regressors import SVR as SVR, NuSVR as NuSVR
from .models.svm.tuning import SVCCV as SVCCV, SVRCV as SVRCV
from .models.tables.model import TableModel as TableModel

__version__: str
