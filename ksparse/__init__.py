"""Fast kernel methods and sparse methods."""

from . import _bootstrap

__version__ = "0.1.0"

if _bootstrap.is_built(__name__):
    from . import datasets, io, kernels
    from ._core.exceptions import ConvergenceWarning, NotFittedError
    from .models.svm.classifiers import SVC, NuSVC
    from .models.svm.one_class import OneClassSVM
    from .models.svm.regressors import SVR, NuSVR
else:
    _bootstrap.switch_to_installed(__name__)

__all__ = [
    "SVC",
    "SVR",
    "ConvergenceWarning",
    "NotFittedError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "datasets",
    "io",
    "kernels",
]
