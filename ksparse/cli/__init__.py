"""The `ksparse` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from . import demo, denoise, lasso, link, predict, scale, train, tune, vendor

_COMMANDS = {
    module.COMMAND.name: module
    for module in (train, predict, scale, tune, lasso, denoise, link, vendor, demo)
}


def _usage() -> str:
    rows = [
        f"  {name:9}{(m.__doc__ or '').splitlines()[0]}"
        for name, m in _COMMANDS.items()
    ]
    return "\n".join(["Usage: ksparse COMMAND [--help] ...", "", *rows])


def _dispatch(arguments: Sequence[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "help"):
        print(_usage())
    elif name == "--version":
        print(f"ksparse {__version__}")
    elif name not in _COMMANDS:
        raise ValueError(f"unknown command {name!r}: use one of {', '.join(_COMMANDS)}")
    elif "--help" in rest or rest == ["-h"]:
        print(_COMMANDS[name].COMMAND.help())
    else:
        _COMMANDS[name].run(_COMMANDS[name].COMMAND.parse(rest))
    sys.stdout.flush()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input prints one line and gives 1."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            _dispatch(sys.argv[1:] if arguments is None else arguments)
        return 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python must not flush to it at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        message = (
            f"{error.filename}: {error.strerror}" if error.filename else str(error)
        )
    except (ValueError, MemoryError, ImportError) as error:
        message = str(error) or "out of memory"
    print(f"ksparse: {message}", file=sys.stderr)
    return 1
