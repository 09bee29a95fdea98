"""No cliffs: every namesake and `compat` function against its peer, on many shapes of job.

python benchmarks/shapes.py [--all] [PATTERN]

It runs the cells whose label matches the regular expression, and prints the worst, or all.
Both sides get the same arguments. Where a fit has an objective, and ksparse's is the higher,
its `tol` is tightened until it is not. A peer that takes far longer than ksparse is cut off,
and its time is then a lower bound.
"""

import multiprocessing
import re
import sys
import time
import warnings
from statistics import median

from harness import Verdicts, best_time, print_setting
from results import Table
from shape_cells import CELLS

# Seconds and runs, for the best time of one side of a cell.
BUDGET, MOST_RUNS = 0.15, 30
# A peer is cut off after the first number of seconds, or that many times ksparse's time.
LEAST_PATIENCE, PATIENCE = 0.7, 2.5
# A peer's call that takes fewer seconds may be that many times faster.
INSTANT, ALLOWANCE = 1e-4, 3
TIGHTER_TOLS = 1e-5, 1e-6, 1e-8
N_WORST = 12
# A cell belongs to the first whose pattern its label matches.
FAMILIES = {
    "Predictions and transforms": r"[A-Z].* of \d",
    "Kernel SVM fits": "SV|NuSV|OneClass",
    "Linear SVM, SGD and logistic fits": "Linear|SGD|Logistic",
    "Lasso family fits and paths": "Lasso|Elastic|MultiTask|.*_path",
    "Other fits, and `sparse_encode`": "[A-Z]|sparse_encode",
    "`compat.spams`": "spams",
    "`compat.svmutil`": "svm_",
}


def serve(is_ours, pipe):
    warnings.simplefilter("ignore")
    while True:
        try:
            index, tol = pipe.recv()
        except EOFError:  # The sweep is over.
            return
        call, objective = CELLS[index].prepare(is_ours, tol)
        pipe.send(None)
        seconds, result = best_time(call, most=1)
        pipe.send(None)
        if seconds < BUDGET:
            seconds = min(seconds, best_time(call, BUDGET, MOST_RUNS)[0])
        pipe.send((seconds, objective(result) if objective else None))


class Engine:
    """One side, in a process of its own."""

    def __init__(self, is_ours):
        self.is_ours = is_ours
        self.start()

    def start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["shape_cells", "shape_peers"])
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(self.is_ours, theirs))
        self.process.daemon = True
        self.process.start()
        theirs.close()

    def measure(self, index, tol=None, patience=None):
        """The seconds, and the objective if there is one."""
        self.pipe.send((index, tol))
        self.pipe.recv()
        if not self.pipe.poll(patience):
            self.process.kill()
            self.start()
            return patience, None
        self.pipe.recv()
        return self.pipe.recv()


def compare(ours, theirs, index):
    """Both times, and whether ksparse's objective was as good."""
    our_time, value = ours.measure(index)
    time.sleep(0.02)  # BLAS's threads poll for a while before they rest.
    patience = max(LEAST_PATIENCE, PATIENCE * our_time)
    their_time, bar = theirs.measure(index, None, patience)
    for tol in (*TIGHTER_TOLS, None):
        if bar is None or value <= bar + CELLS[index].accuracy * abs(bar):
            return our_time, their_time, True
        if tol:
            our_time, value = ours.measure(index, tol)
    return our_time, their_time, False


def summarise(rows):
    table = Table(
        "families", "Calls", "Cells", "Slower", "Lowest ratio", "Median ratio"
    )
    for title, pattern in FAMILIES.items():
        if own := [row for row in rows if re.match(pattern, row[1])]:
            ratios, n_slower = [row[4] for row in own], sum(row[0] < 1 for row in own)
            table.add(title, len(own), n_slower, min(ratios), median(ratios))
            rows = [row for row in rows if row not in own]


def main(words):
    print_setting("scikit-learn", "libsvm-official", "spams-bin")
    shows_all, patterns = "--all" in words, [w for w in words if w != "--all"] or [""]
    engines, rows = (Engine(True), Engine(False)), []
    for index, cell in enumerate(CELLS):
        if re.search(patterns[0], cell.label):
            ours, theirs, is_matched = compare(*engines, index)
            standing = (
                is_matched * theirs / ours * (ALLOWANCE if theirs < INSTANT else 1)
            )
            label = cell.label + ("" if is_matched else " (a worse objective)")
            rows.append((standing, label, 1e3 * ours, 1e3 * theirs, theirs / ours))
            if standing < 1:
                print(*rows[-1][1:], file=sys.stderr, flush=True)
    table = Table("worst", "Cell", "ksparse, ms", "Peer, ms", "Ratio")
    for row in rows if shows_all else sorted(rows)[:N_WORST]:
        table.add(*row[1:])
    summarise(rows)
    verdicts, n_slower = Verdicts(), sum(row[0] < 1 for row in rows)
    verdicts.at_most(f"cells slower than their peer, of {len(rows)}", n_slower, 0)
    verdicts.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
