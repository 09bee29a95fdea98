"""Other tools' calls, translated: `svmutil` for LIBSVM, `liblinearutil`, and `spams`."""

from .._core.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(__name__)
