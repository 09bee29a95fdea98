"""Every benchmark, as one table of targets. It takes over two hours.

python benchmarks/all.py [FOLDER]

Each script's own tables go to FOLDER (benchmark-results), and a script whose tables are
there already is not run again. The exit status is 1 if a target is missed.
"""

import re
import subprocess
import sys
from pathlib import Path

from harness import print_setting
from results import Table

HERE = Path(__file__).parent
SHARED = {"all", "data", "glmnet", "harness", "hkl_baselines", "publish", "results"}
SHARED |= {"shape_cells", "shape_data", "shape_peers", "table_peers"}
PEERS = ("libsvm-official", "liblinear-official", "spams-bin", "celer", "skglm")
PEERS += ("scikit-learn", "scikit-learn-intelex", "grakel", "strkernels")
VERDICT = re.compile(r"(?m)^(met|MISSED) +(.*?)(?:: (\S+) \(target (\S+)\))?$")


def report_of(script, folder):
    """What it printed, or None if it failed."""
    saved = folder / f"{script.stem}.txt"
    if not saved.exists():
        done = subprocess.run([sys.executable, script], capture_output=True, text=True)
        if "Traceback" in done.stderr or done.returncode not in (0, 1):
            print(done.stderr, file=sys.stderr)
            return None
        saved.write_text(done.stdout)
    return saved.read_text()


def main(folder):
    folder.mkdir(exist_ok=True)
    print_setting(*PEERS)
    table = Table(None, "Script", "Quantity", "Measured", "Target", "Verdict")
    outcomes = set()
    for script in sorted(path for path in HERE.glob("*.py") if path.stem not in SHARED):
        report = report_of(script, folder)
        rows = (
            [("FAILED", "the script", "", "")]
            if report is None
            else VERDICT.findall(report)
        )
        for outcome, *cells in rows:
            table.add(script.stem, *cells, outcome)
            outcomes.add(outcome)
    sys.exit(outcomes != {"met"})


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "benchmark-results"))
