"""Check the hand-written stubs of the extensions against the installed build."""

import sys
from pathlib import Path

from mypy import stubtest

import ksparse._core.dispatch  # noqa: F401  It registers what the extensions share.

root = Path(__file__).parents[1]
modules = [
    ".".join(path.relative_to(root).with_suffix("").parts)
    for path in sorted(root.glob("ksparse/**/*.pyx"))
]
options = [
    f"--mypy-config-file={root / 'pyproject.toml'}",
    # A stub lists only what Python calls, and mypy refuses a call to anything else.
    "--ignore-missing-stub",
    "--ignore-disjoint-bases",
]
sys.exit(stubtest.test_stubs(stubtest.parse_options(options + sys.argv[1:] + modules)))
