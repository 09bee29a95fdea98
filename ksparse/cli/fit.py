"""Choose, tune, score and write a model of a table."""

import shlex
import sys
from functools import partial
from pathlib import Path

from .._core.command import Command, Flag, Options
from .._core.exceptions import warn
from ..io.archive import save
from ..io.files import check_writable
from ..models.tables.assessment import Assessment, assess
from ..models.tables.families import FAMILIES, fit_family
from ..models.tables.problem import TableProblem
from .figures import PLOT, check_plot, save_plot
from .findings import describe_task, draw_columns, draw_predictions, report, short_score
from .folds import FOLDS
from .table_flags import TRAINING
from .tables import read_problem

_ROWS_TO_CHOOSE = 2500  # The families are compared on a sample of so many.
_MOST_FOLDED_ROWS = (
    10_000  # Beyond, one fold is large enough to score, and five are slow.
)
_MOST_LEARNED_COLUMNS = (
    500  # On wider tables, a learned kernel is slow and seldom wins.
)


def family(text: str) -> str:
    """svm, lasso, hkl or learned-kernel"""
    return FAMILIES[FAMILIES.index(text)]


def is_classification(text: str) -> bool:
    """classes or numbers"""
    return bool(["numbers", "classes"].index(text))


COMMAND = Command(
    "fit",
    "DATA",
    [
        TRAINING[0],
        Flag("-o MODEL", "output", "the archive to write (DATA's name, and .ksparse)"),
        Flag(
            "--model NAME",
            "family",
            "svm, lasso, hkl or learned-kernel (chosen)",
            family,
        ),
        Flag(
            "--task KIND",
            "classifies",
            "classes or numbers (as the target looks)",
            is_classification,
        ),
        FOLDS,
        Flag(
            PLOT.usage,
            PLOT.key,
            "draw what matters and the predictions, as .png, .svg or .pdf",
        ),
        *TRAINING[1:],
        Flag("-q", "quiet", "print nothing"),
    ],
    "houses.csv --target price -o houses.ksparse",
)


def _compare(
    problem: TableProblem, n_folds: int, verbose: bool
) -> dict[str, Assessment]:
    """HKL is left to those who ask for it, since it is slower and is chosen to be read."""
    few, found = problem.sample(_ROWS_TO_CHOOSE), {}
    is_wide = len(problem.names) > _MOST_LEARNED_COLUMNS
    for name in FAMILIES[: 2 if is_wide else 3]:
        try:
            found[name] = assess(name, few, n_folds, n_folds, few is problem, verbose)
        except ValueError as error:
            if not found:
                raise
            warn(f"{name} is left out: {error}")
    return found


def _best(found: dict[str, Assessment]) -> str:
    """The simplest, unless another gains more than one standard error on it."""
    best, *others = found
    for name in others:
        gains = found[best].errors - found[name].errors
        if gains.mean() > gains.std() / len(gains) ** 0.5:
            best = name
    return best


def run(options: Options) -> None:
    target = options["output"] or f"{Path(options['data']).name}.ksparse"
    check_writable(target, keep=[options["data"]])
    check_plot(options["plot"])
    problem, n_folds = read_problem(options, options["classifies"]), options["folds"]
    n, verbose = len(problem.y), sys.stderr.isatty() and not options["quiet"]
    if not 2 <= n_folds <= n:
        raise ValueError(f"-v needs from 2 to {n} folds, got {n_folds}")

    def say(*lines: str) -> None:
        if not options["quiet"]:
            print(*lines, sep="\n", flush=True)

    say(describe_task(problem))
    name, scored = options["family"], None
    if name is None:
        found = _compare(problem, n_folds, verbose)
        name, n_used = _best(found), len(next(iter(found.values())).rows)
        say(f"Comparing models on {n_used} rows:")
        say(*(f"  {each:16}{short_score(result)}" for each, result in found.items()))
        scored = found[name] if n <= _ROWS_TO_CHOOSE else None
    n_run = n_folds if n <= _MOST_FOLDED_ROWS else 1
    scored = scored or assess(name, problem, n_folds, n_run, True, verbose)
    save(model := fit_family(name, problem, verbose), target)
    say(f"Model: {name} ({type(model.model_).__name__})", *report(problem, scored))
    if options["plot"]:
        panels = draw_columns, draw_predictions
        save_plot(options["plot"], *(partial(each, problem, scored) for each in panels))
    say(f"Predict with: ksparse predict {shlex.join(['NEW.csv', target, 'OUT.csv'])}")
