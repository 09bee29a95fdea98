"""Other tools' calls, translated: `svmutil` for LIBSVM, and `spams`."""

from . import spams, svmutil

__all__ = ["spams", "svmutil"]
