"""What it costs to import the package, and to run a short command.

python benchmarks/startup.py
"""

import os
import subprocess
import sys
import tempfile
import time

import data
from harness import Verdicts, print_setting
from results import Table

N_RUNS = 30
PAIRS = {
    "import ksparse": (["-c", "import ksparse"], "import numpy", 1),
    "ksparse train -q heart_scale": (
        ["-m", "ksparse", "train", "-q", str(data.DATA / "heart_scale")],
        "import scipy.linalg, scipy.sparse",
        1.25,
    ),
}


def seconds_of(arguments, folder):
    # As after an install, modules are compiled only once.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=variables, check=True)
    return time.perf_counter() - start


def main(folder):
    print_setting()
    table = Table("start", "Job", "Seconds", "Against", "Seconds", "Ratio")
    ratios = {}
    for name, (arguments, baseline, _) in PAIRS.items():
        # In turns, so that a slow spell of the machine falls on both.
        runs = [
            [seconds_of(each, folder) for each in (arguments, ["-c", baseline])]
            for _ in range(N_RUNS)
        ]
        ours, theirs = map(min, zip(*runs, strict=True))
        ratios[name] = ours / theirs
        table.add(f"`{name}`", ours, f"`{baseline}`", theirs, ratios[name])
    verdicts = Verdicts()
    for name, ratio in ratios.items():
        most = PAIRS[name][2]
        verdicts.at_most(name, ratio, most)
    verdicts.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
