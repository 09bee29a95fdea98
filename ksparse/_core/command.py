"""Command lines in LIBSVM's style, which argparse cannot read.

`-h` takes a value, values may look like flags (`-r -1e-3`), and `-w-1 5` carries
a label in the flag itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Options = dict[str, Any]


def number(text: str) -> float:
    """a finite number"""
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


def integer(text: str) -> int:
    """a whole number"""
    if not (value := number(text)).is_integer():
        raise ValueError
    return int(text) if text.isdigit() else int(value)


def one_of(*names: Any) -> Callable[[str], Any]:
    """Reads a position in `names`."""

    def read(text: str) -> Any:
        if not 0 <= integer(text) < len(names):
            raise ValueError
        return names[integer(text)]

    read.__doc__ = f"a number from 0 to {len(names) - 1}"
    return read


switch = one_of(False, True)


@dataclass(frozen=True)
class Flag:
    usage: str  # The flag and a word for each value, such as "-y LOW HIGH".
    key: str
    help: str
    read: Callable[[str], Any] = str  # Its docstring says what it expects.
    default: Any = None
    labelled: bool = False  # Repeatable; gives a list of (label, value).

    def matches(self, word: str) -> bool:
        name = self.usage.split()[0]
        return word.startswith(name[:2]) if self.labelled else word == name

    def convert(self, word: str, text: str, read: Callable[[str], Any]) -> Any:
        try:
            return read(text)
        except ValueError:
            raise ValueError(f"{word} needs {read.__doc__}, got {text!r}") from None


@dataclass(frozen=True)
class Command:
    name: str
    files: str  # Such as "DATA [MODEL]".
    flags: Sequence[Flag]
    example: str
    remarks: str = ""

    @property
    def _usage(self) -> str:
        return " ".join(
            filter(
                None,
                ["ksparse", self.name, "[flags]" if self.flags else "", self.files],
            )
        )

    def help(self) -> str:
        width = 2 + max((len(flag.usage) for flag in self.flags), default=0)
        rows = [f"  {flag.usage:{width}}{flag.help}" for flag in self.flags]
        example = f"Example: ksparse {self.name} {self.example}".rstrip()
        return "\n\n".join(
            filter(
                None, [f"Usage: {self._usage}", "\n".join(rows), self.remarks, example]
            )
        )

    def parse(self, arguments: Sequence[str]) -> Options:
        options: Options = {
            flag.key: [] if flag.labelled else flag.default for flag in self.flags
        }
        words, paths = list(arguments), []
        while words:
            word = words.pop(0)
            if not word.startswith("-"):
                paths.append(word)
                continue
            flag = next((flag for flag in self.flags if flag.matches(word)), None)
            if flag is None:
                raise ValueError(
                    f"unknown flag {word}: see `ksparse {self.name} --help`"
                )
            n_values = len(flag.usage.split()) - 1
            if len(words) < n_values:
                raise ValueError(f"{word} lacks a value: {flag.usage}")
            values = [
                flag.convert(word, words.pop(0), flag.read) for _ in range(n_values)
            ]
            if flag.labelled:
                options[flag.key].append(
                    (flag.convert(word, word[2:], integer), *values)
                )
            else:
                options[flag.key] = values[0] if n_values == 1 else values or True
        names = self.files.split()
        if not len(names) - self.files.count("[") <= len(paths) <= len(names):
            raise ValueError(f"usage: {self._usage} (see --help)")
        keys = [name.strip("[]").lower() for name in names]
        return options | dict.fromkeys(keys) | dict(zip(keys, paths, strict=False))
