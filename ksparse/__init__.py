"""Fast kernel methods and sparse methods."""

from . import _bootstrap
from ._core.lazy import lazy_names

__version__ = "0.1.0"

if _bootstrap.is_built(__name__):
    __getattr__, __dir__, __all__ = lazy_names(__name__)
else:
    _bootstrap.switch_to_installed(__name__)
