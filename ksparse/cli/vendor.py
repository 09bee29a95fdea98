"""Copy ksparse into another package, with its licence and version."""

import re
import shutil
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from .. import __version__
from .._core.command import Command, Flag, Options
from .._core.families import FAMILIES, RECORD
from .needs import needed_sources


def _families(text: str) -> list[str]:
    if not set(names := text.replace(",", " ").split() or [""]) <= FAMILIES.keys():
        raise ValueError
    return list(dict.fromkeys(names))


_families.__doc__ = f"one or more of {', '.join(FAMILIES)}, with commas between"

COMMAND = Command(
    "vendor",
    "DEST",
    [
        Flag(
            "--only FAMILIES",
            "only",
            f"copy only what these need: {_families.__doc__}",
            _families,
        ),
        Flag("--built", "built", "copy this machine's compiled modules too"),
        Flag("--force", "force", "replace an earlier copy, and any changes made to it"),
    ],
    "host/_vendor",
)

_PACKAGE = Path(__file__).resolve().parents[1]


def _prune(copy: Path, families: list[str]) -> None:
    """`meson.build` builds those extensions whose sources remain."""
    needed = needed_sources(copy, families)
    for path in sorted(copy.rglob("*"), reverse=True):  # A folder follows its files.
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
            continue
        source = path
        if path.name.endswith(tuple(EXTENSION_SUFFIXES)):
            name = re.sub(r"_avx\d+$", "", path.name.partition(".")[0])
            source = path.with_name(f"{name}.pyx")
        # Cython's support code has no source of its own, and data files always stay.
        is_code = (
            source.suffix.startswith((".py", ".px")) and path.parent.name != "_core"
        )
        if is_code and source not in needed:
            path.unlink()
    (copy / RECORD).write_text("\n".join([*families, ""]))


def run(options: Options) -> None:
    given = Path(options["dest"])
    given = given if given.name == "ksparse" else given / "ksparse"
    target = given.resolve()
    if target.is_relative_to(_PACKAGE) or _PACKAGE.is_relative_to(target):
        raise ValueError(f"{given} overlaps the ksparse that is running")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        if not (target / "VERSION").is_file():
            raise ValueError(f"{given} exists, and is not a vendored ksparse")
        if not options["force"]:
            raise ValueError(
                f"{given} holds an earlier copy: pass --force to replace it"
            )
    left_out = ["__pycache__"]
    if not options["built"]:
        left_out += [f"*{suffix}" for suffix in EXTENSION_SUFFIXES]
    licence = _PACKAGE / "LICENSE"
    if not licence.exists():  # An editable install leaves it at the top of its project.
        licence = _PACKAGE.parent / "LICENSE"
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / "new"
        shutil.copytree(_PACKAGE, draft, ignore=shutil.ignore_patterns(*left_out))
        if options["only"]:
            _prune(draft, options["only"])
        shutil.copyfile(licence, draft / "LICENSE")
        (draft / "VERSION").write_text(f"{__version__}\n")
        if target.exists():
            target.rename(Path(folder) / "old")
        draft.rename(target)
    print(f"Copied ksparse {__version__} to {given}.")
    if not options["built"]:
        print(
            "Add Cython and scipy to your build requirements, and these lines to "
            "meson.build:\n\n"
            f"ksparse_install_dir = '{given.as_posix()}'\n"
            f"subdir('{given.as_posix()}')"
        )
