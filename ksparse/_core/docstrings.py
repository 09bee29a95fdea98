"""Complete numpydoc docstrings, so that the text of a shared parameter is written once.

A docstring gives what is its own. The rest is filled in:

- A default comes from the signature.
- A missing type, text or whole parameter comes from the name in the closing sentence
  "The rest is as in `Name`.", or else from `shared_docs.py`. So do the references, and the
  result or the attributes if there are none.
- An entry with no type, whose text is "As in `Name`." or "Those of `Name`.", comes from there.
"""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from textwrap import indent
from typing import Any, NamedTuple, TypeVar

from . import shared_docs
from .caching import cached_property
from .dispatch import ROOT

_T = TypeVar("_T")
_SECTION = r"(?m)^([A-Z][\w ]+)\n-{3,}\n"
_ENTRY = r"(?m)^(\S.*?)(?: : (.*))?$((?:\n(?: .*)?$)*)"
_THE_REST = r"\s*The\s+rest\s+is\s+as\s+in\s+`(\w+)`\."
_BORROWED = r"(?:As in|Those of) `(\w+)`(?: at [^.]+)?\."
_ORDER = "", "Parameters", "Returns", "Attributes", "Notes", "References", "Examples"


class Entry(NamedTuple):
    """A parameter or an attribute; or several that share their words."""

    names: tuple[str, ...]
    kind: str
    text: str


def sections_of(doc: str) -> dict[str, str]:
    """By title. The opening has an empty one."""
    parts = ["", *re.split(_SECTION, inspect.cleandoc(doc))]
    return {
        title: body.strip("\n")
        for title, body in zip(parts[::2], parts[1::2], strict=True)
    }


def entries_of(section: str) -> list[Entry]:
    return [
        Entry(
            tuple(names.replace("*", "").split(", ")),
            re.sub(r",? ?(default=.*|optional)$", "", kind),
            inspect.cleandoc(text),
        )
        for names, kind, text in re.findall(_ENTRY, section)
    ]


def _sections_named(name: str, user: Any) -> dict[str, str]:
    """Those of a public name in the user's module, its package, or the top of ksparse."""
    package = f"{ROOT}.{user.__module__.removeprefix(f'{ROOT}.').partition('.')[0]}"
    try:
        for home in user.__module__, package, ROOT:
            if found := getattr(import_module(home), name, None):
                return sections_of(found.__doc__)
        raise LookupError(f"a docstring borrows from {name}, which is not public")
    except ImportError:  # A partial copy may lack it.
        return {}


def _by_name(entries: list[Entry]) -> dict[str, Entry]:
    return {name: entry for entry in entries for name in entry.names}


def _resolved(
    names: list[str], title: str, own: dict[str, str], rest: dict[str, str], user: Any
) -> list[Entry]:
    """An entry for each of the names, in their order."""
    given = _by_name(entries_of(own.get(title, "")))
    borrowed = _by_name(entries_of(rest.get(title, "")))
    groups: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for name in names:
        entry, other = given.get(name, Entry((), "", "")), borrowed.get(name)
        if not entry.kind and (source := re.fullmatch(_BORROWED, entry.text)):
            section = _sections_named(source[1], user).get(title, "")
            entry, other = Entry((), "", ""), _by_name(entries_of(section)).get(name)
        other = other or Entry((name,), *shared_docs.ENTRIES.get(name, ("", "")))
        together = entry.names if entry.text else other.names
        key = entry.kind or other.kind, entry.text or other.text, together
        groups.setdefault(key, []).append(name)
    return [Entry(tuple(group), *key[:2]) for key, group in groups.items()]


def _shown(entry: Entry, parameters: dict[str, inspect.Parameter]) -> str:
    own = [parameters[name] for name in entry.names if name in parameters]
    defaults = [repr(each.default) for each in own if each.default is not each.empty]
    kind = entry.kind
    if defaults:
        kind += f", default={', '.join(defaults if len(set(defaults)) > 1 else defaults[:1])}"
    stars = "**" * any(each.kind is each.VAR_KEYWORD for each in own)
    return f"{stars}{', '.join(entry.names)} : {kind}\n{indent(entry.text, '    ')}".rstrip()


def _joined(sections: dict[str, str]) -> str:
    return "\n\n".join(
        f"{title}\n{'-' * len(title)}\n{sections[title]}" if title else sections[title]
        for title in dict.fromkeys([*_ORDER, *sections])
        if sections.get(title)
    )


def _completed(doc: str, user: Any) -> str:
    like = re.search(_THE_REST, doc)
    own = sections_of(re.sub(_THE_REST, "", doc))
    rest = _sections_named(like[1], user) if like else {}
    parameters = dict(inspect.signature(user).parameters)
    listed = own.get("Attributes") or rest.get("Attributes", "") * isinstance(
        user, type
    )
    attributes = list(_by_name(entries_of(listed)))
    if attributes and hasattr(user, "_record_features"):
        attributes += [
            name for name in shared_docs.OF_EVERY_FIT if name not in attributes
        ]
    done = {title: rest.get(title, "") for title in ("Returns", "References")} | own
    for title, names in ("Parameters", list(parameters)), ("Attributes", attributes):
        entries = _resolved(names, title, own, rest, user)
        done[title] = "\n".join(_shown(entry, parameters) for entry in entries)
    return _joined(done)


class _ClassDoc:
    """Made on first use, which keeps imports quick."""

    def __init__(self, cls: type) -> None:
        self._cls, self._own = cls, cls.__doc__ or ""

    @cached_property
    def _text(self) -> str:
        return _completed(self._own, self._cls)

    def __get__(self, *_: object) -> str:
        return self._text


def _complete_method(cls: type, name: str, method: Callable[..., Any]) -> None:
    inherited = (getattr(vars(base).get(name), "__doc__", None) for base in cls.__mro__)
    summary, result = shared_docs.METHODS.get(name, ("", ""))
    opening = inspect.cleandoc(
        method.__doc__ or summary or next(filter(None, inherited), "")
    )
    if summary and opening.startswith("`"):  # It speaks only of an argument.
        opening = f"{summary}\n\n{opening}"
    parameters = dict(inspect.signature(method).parameters)
    parameters.pop("self", None)
    known = shared_docs.ARGUMENTS
    lines = [
        _shown(
            Entry((key,), *known.get(f"{name}.{key}", known.get(key, ("", "")))),
            parameters,
        )
        for key in parameters
    ]
    method.__doc__ = _joined(
        {
            "": sections_of(opening)[""],
            "Parameters": "\n".join(lines),
            "Returns": result,
        }
    )
    vars(method)["_is_documented"] = True


def documented(public: _T) -> _T:
    """Complete the docstring of a function, or those of a class and its methods."""
    if not public.__doc__:  # As under `python -OO`.
        return public
    if not isinstance(public, type):
        public.__doc__ = _completed(public.__doc__, public)
        return public
    public.__doc__ = _ClassDoc(public)  # type: ignore[assignment]
    for cls in public.__mro__:
        for name, member in vars(cls).items():
            method = member.__func__ if isinstance(member, staticmethod) else member
            if (
                (name[0] != "_" or name == "__call__")
                and inspect.isfunction(method)
                and "_is_documented" not in vars(method)
                and "---" not in (method.__doc__ or "")
            ):
                _complete_method(cls, name, method)
    return public
