"""Copy ksparse into another package, with its licence and version."""

import shutil
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from .. import __version__
from .._core.command import Command, Flag, Options

COMMAND = Command(
    "vendor",
    "DEST",
    [
        Flag("--built", "built", "copy this machine's compiled modules too"),
        Flag("--force", "force", "replace an earlier copy, and any changes made to it"),
    ],
    "host/_vendor",
)

_PACKAGE = Path(__file__).resolve().parents[1]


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
