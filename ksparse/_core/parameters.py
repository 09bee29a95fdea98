"""Objects that are described by their constructor's arguments."""

import inspect
from collections import defaultdict
from functools import cache
from typing import Any, Self

from .stored import Stored


@cache
def _defaults_of(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {
        p.name: p.default
        for p in parameters
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


class Parameterized(Stored):
    """scikit-learn's parameter protocol: `__init__` only stores its arguments."""

    def _defaults(self) -> dict[str, Any]:
        cls: type = type(self)
        return _defaults_of(cls)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; if `deep`, nested ones too, as `a__b`."""
        params = {name: getattr(self, name) for name in sorted(self._defaults())}
        if not deep:
            return params
        for name, value in list(params.items()):
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{k}": v for k, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change arguments, or nested ones such as `kernel__gamma`."""
        names = self._defaults()
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in names:
                raise ValueError(
                    f"Invalid parameter {name!r} for {type(self).__name__}. "
                    f"Valid parameters are: {sorted(names)}"
                )
            if inner:
                nested[name][inner] = value
            else:
                setattr(self, name, value)
        for name, inner_params in nested.items():
            owner = getattr(self, name)
            if not hasattr(owner, "set_params"):
                raise ValueError(
                    f"cannot set {name}__{next(iter(inner_params))}: "
                    f"{name}={owner!r} has no parameters"
                )
            owner.set_params(**inner_params)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"
