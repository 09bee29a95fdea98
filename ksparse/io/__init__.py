"""Data files, LIBSVM's model files, and archives of any model."""

from .archive import load, save
from .libsvm import load_libsvm, save_libsvm
from .svmlight import dump_svmlight, load_svmlight
from .tu import load_tu

__all__ = [
    "dump_svmlight",
    "load",
    "load_libsvm",
    "load_svmlight",
    "load_tu",
    "save",
    "save_libsvm",
]
