"""Let `import ksparse` work in a clone, where the unbuilt folder hides the built one."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path


def _has_extensions(folder: Path) -> bool:
    return any((folder / "_core" / f"_cpu{end}").exists() for end in EXTENSION_SUFFIXES)


def is_built(package: str) -> bool:
    # An editable install keeps its extensions elsewhere, behind an import hook.
    return find_spec(f"{package}._core._cpu") is not None


def switch_to_installed(package: str) -> None:
    """Put the installed build in `sys.modules`, in place of the source folder."""
    is_vendored = package != "ksparse"  # Such a copy is never replaced by another.
    places = [] if is_vendored else sys.path
    for entry in places:
        spec = PathFinder.find_spec(package, [entry])
        if not (spec and spec.origin and spec.loader):
            continue
        if _has_extensions(Path(spec.origin).parent):
            for name in list(sys.modules):
                if name.startswith(f"{package}."):
                    del sys.modules[name]
            sys.modules[package] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            return
    raise ImportError(
        f"{package} in {Path(__file__).parent} is not compiled: run `pip install .` at "
        "the top of its project"
    )
