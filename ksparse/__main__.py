"""`python -m ksparse`."""

import sys

from .cli import _as_process

sys.exit(_as_process())
