"""Objects that are described by their constructor's arguments."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import KW_ONLY as KW_ONLY, dataclass
from functools import cache
from html import escape
from typing import Any, Self, TypeVar, dataclass_transform

from .stored import Stored, public

_C = TypeVar("_C", bound=type)

_SHARED: dict[type, dict[str, Any]] = {}  # The defaults of each `shared_fields` class.


_LONGEST_SHOWN = 200  # Characters of one argument, in a `repr`.


def _shortened(value: Any) -> str:
    text, half = repr(value), _LONGEST_SHOWN // 2
    if len(text) <= _LONGEST_SHOWN or isinstance(value, Parameterized):
        return text
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:half]} ... {text[-half:]}"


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

    def _argument(self, name: str) -> Any:
        """As it was given."""
        return getattr(self, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; if `deep`, nested ones too, as `a__b`."""
        params = {name: self._argument(name) for name in sorted(self._defaults())}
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
            f"{name}={_shortened(self._argument(name))}"
            for name, default in self._defaults().items()
            if repr(self._argument(name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        """For notebooks: the `repr`, which opens to a table of all the arguments."""
        rows = "".join(
            f"<tr><th>{escape(name)}</th><td><code>{escape(_shortened(value))}</code></td></tr>"
            for name, value in self.get_params(deep=False).items()
        )
        title = f"<summary><code>{escape(repr(self))}</code></summary>"
        return f"<details>{title}<table>{rows}</table></details>"


def _take_defaults(cls: type) -> dict[str, Any]:
    """They leave the class, so that a stored model never falls back on a later one."""
    names = [name for name in inspect.get_annotations(cls) if name != "_"]
    defaults = {name: vars(cls)[name] for name in names}
    for name in names:
        delattr(cls, name)
    return defaults


@dataclass_transform(eq_default=False, kw_only_default=True)
def shared_fields(cls: _C) -> _C:
    """Make each annotated field a keyword argument of every `public_fields` subclass."""
    _SHARED[cls] = _take_defaults(cls)
    return cls


@dataclass_transform(eq_default=False)
def public_fields(module: str = "") -> Callable[[_C], _C]:
    """Make a class `public`, with a constructor that stores each annotated field.

    Fields after `_: KW_ONLY` are keyword-only. The class does not become a dataclass,
    since Dask would rebuild one of those without its fit.
    """

    def build(cls: _C) -> _C:
        fields = inspect.get_annotations(cls) | {"_": KW_ONLY}
        defaults = _take_defaults(cls)
        for group in filter(_SHARED.__contains__, cls.__mro__):
            fields |= inspect.get_annotations(group)
            defaults = _SHARED[group] | defaults
        body = {"__annotations__": fields, "__module__": cls.__module__, **defaults}
        twin: Any = dataclass(eq=False, repr=False)(type(cls.__name__, (), body))
        cls.__init__ = twin.__init__  # type: ignore[misc]
        return public(module)(cls)

    return build
