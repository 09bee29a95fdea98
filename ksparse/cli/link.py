"""Install svm-train, svm-predict and svm-scale commands that run ksparse."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path

from .._core.command import Command, Flag, Options
from .._core.dispatch import ROOT
from ..io.files import write_atomically

COMMAND = Command(
    "link", "[FOLDER]", [Flag("--remove", "remove", "take them away again")], "~/bin"
)

_START = b"#!/bin/sh\n# Written by `ksparse link`.\n"


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) == _START


def run(options: Options) -> None:
    folder = Path(options["folder"] or sysconfig.get_path("scripts"))
    paths = {name: folder / f"svm-{name}" for name in ("train", "predict", "scale")}
    for path in paths.values():
        if os.path.lexists(path) and not _is_ours(path):
            raise ValueError(
                f"{path} is another program: move it, or choose another folder"
            )
    for name, path in paths.items():
        if options["remove"]:
            path.unlink(missing_ok=True)
            continue
        folder.mkdir(parents=True, exist_ok=True)
        line = f'exec {shlex.quote(sys.executable)} -P -m {ROOT} {name} "$@"\n'
        with write_atomically(path) as file:
            file.write(_START + os.fsencode(line))
        path.chmod(0o755)
    done = "Removed" if options["remove"] else "Wrote"
    print(f"{done} the three commands in {folder}")
