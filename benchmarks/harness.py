"""Run each engine in a process of its own, time it, and judge the targets."""

import inspect
import os
import pickle
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np


def isolated(function, *arguments, python=sys.executable):
    """`function(*arguments)` in a new interpreter. None if an import fails; inf at an alarm."""
    module = Path(inspect.getfile(function)).stem
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "call.pickle"
        exchange.write_bytes(pickle.dumps((module, function.__name__, arguments)))
        child = subprocess.Popen([python, __file__, exchange], process_group=0)
        try:
            status = child.wait()
        finally:
            with suppress(ProcessLookupError):  # It may leave R running.
                os.killpg(child.pid, signal.SIGKILL)
        if status not in (0, -signal.SIGALRM):
            raise subprocess.CalledProcessError(status, child.args)
        return np.inf if status else pickle.loads(exchange.read_bytes())


def best_time(call, budget=4.0, most=7):
    """The fastest of the runs that fit in `budget` seconds, and the last result."""
    times = []
    while sum(times) < budget and len(times) < most:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_at_accuracy(solve, is_accurate, loosest=1e-1, patience=0):
    """The time of `solve(tol)` at the loosest tol, by half decades, that is accurate.

    With `patience`, a try of more seconds ends the process. The first may compile, and gets more.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for tol in loosest * 10 ** (-np.arange(25) / 2):
            signal.alarm(patience * (3 if tol == loosest else 1))
            result = solve(tol)
            signal.alarm(0)
            if is_accurate(result):
                return best_time(lambda tol=tol: solve(tol))[0]
    return None


def _status_megabytes(field):
    text = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", text)[1]) / 1024


def time_and_memory(call):
    """Seconds, the peak growth of resident memory in MB, and the result. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_megabytes("VmRSS")
    seconds, result = best_time(call, most=1)
    return seconds, _status_megabytes("VmHWM") - before, result


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_setting(*packages):
    from threadpoolctl import threadpool_info

    def described(name):
        try:
            return f"{name} {version(name)}"
        except PackageNotFoundError:
            return f"{name} absent"

    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    blas = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores", end=""
    )
    print(f", BLAS kernels {', '.join(sorted(blas))}")
    print(", ".join(map(described, ("ksparse", "numpy", "scipy", *packages))))


class Verdicts:
    """Prints each target as met or missed. The exit status is 1 if any is missed."""

    def __init__(self):
        self.all_met = True

    def check(self, what, met):
        self.all_met &= bool(met)
        print(f"{'met   ' if met else 'MISSED'} {what}")

    def at_least(self, what, value, target):
        self.check(f"{what}: {value:.2f} (target {target})", value >= target)

    def at_most(self, what, value, target):
        self.check(f"{what}: {value:.3g} (target {target})", value <= target)

    def exit(self):
        sys.exit(0 if self.all_met else 1)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    module_name, name, given = pickle.loads(path.read_bytes())
    try:
        outcome = getattr(__import__(module_name), name)(*given)
    except ModuleNotFoundError as error:
        print(f"skipped: {error}", file=sys.stderr)
        outcome = None
    path.write_bytes(pickle.dumps(outcome))
