"""A cached property that threads can share."""

import functools
from typing import Any, Self, TypeVar, overload

_T = TypeVar("_T")


class cached_property(functools.cached_property[_T]):
    """Of two threads that compute it at once, both get the first one's value.

    From Python 3.12 the standard one lets the second replace it, which frees an array that
    the first has handed to a compiled loop.
    """

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> _T: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.attrname, self.func(instance))
