"""The `ksparse` command."""

import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module

from .. import __version__

# Each has a module of its name, which is imported only when it is needed.
_COMMANDS = {
    "fit": "Choose, tune and score a model of a CSV file's column, and say what matters.",
    "train": "Train an SVM on a data file, as svm-train does.",
    "predict": "Apply any model to a CSV file; or to a data file, as svm-predict does.",
    "scale": "Scale a data file's features to a range, as svm-scale does.",
    "linear-train": "Train a linear model on a data file, as LIBLINEAR's train does.",
    "linear-predict": "Apply such a model to a data file, as LIBLINEAR's predict does.",
    "tune": "Scale a data file, choose C and gamma, and write the best SVM, as easy.py does.",
    "lasso": "Select a data file's features by a cross-validated Lasso, and write the model.",
    "denoise": "Remove the noise from a picture.",
    "inpaint": "Fill in the marked pixels of a picture.",
    "link": "Install svm-train, svm-predict and svm-scale commands that run ksparse.",
    "vendor": "Copy ksparse into another package, with its licence and version.",
    "demo": "Train on a small built-in data set, and print the result.",
}


def _usage() -> str:
    rows = [f"  {name:16}{summary}" for name, summary in _COMMANDS.items()]
    return "\n".join(["Usage: ksparse COMMAND [--help] ...", "", *rows])


def _dispatch(arguments: Sequence[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "help"):
        print(_usage())
    elif name == "--version":
        print(f"ksparse {__version__}")
    elif name not in _COMMANDS:
        raise ValueError(f"unknown command {name!r}: use one of {', '.join(_COMMANDS)}")
    else:
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        if "--help" in rest or rest == ["-h"]:
            print(module.COMMAND.help())
        else:
            module.run(module.COMMAND.parse(rest))
    sys.stdout.flush()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


class _Terminated(BaseException):
    """Its argument is the number of a signal."""


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these end the process at once, and would leave its drafts behind."""

    def unwind(number: int, _: object) -> None:
        raise _Terminated(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) is signal.SIG_DFL:
                    restore.callback(
                        signal.signal, number, signal.signal(number, unwind)
                    )
        yield


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input prints one line and gives 1."""
    try:
        with warnings.catch_warnings(), _unwinding_on_signals():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            _dispatch(sys.argv[1:] if arguments is None else arguments)
        return 0
    except KeyboardInterrupt:
        return 130
    except _Terminated as ended:
        # Now the default acts, as the sender expects.
        signal.raise_signal(ended.args[0])
        raise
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


def _as_process() -> int:
    """`main`, for a process that ends with it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    # Every file is closed by now. Python would search all that was imported for garbage
    # as it exits, which takes longer than a small fit.
    gc.freeze()
    return status
