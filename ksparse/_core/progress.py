"""Progress on standard error: a tqdm bar if tqdm is installed, else plain lines."""

import math
import sys
import threading
import time
from typing import Any, Self

_SECONDS_BETWEEN_LINES = 1.0


class Forecast:
    """The time that an iteration still needs, if its error keeps falling at its rate so far."""

    def __init__(self) -> None:
        self._started, self._highest, self._lowest = time.monotonic(), 0.0, math.inf

    def seconds_left(self, error: float, goal: float, n_more: int = 0) -> float | None:
        """With `n_more` such iterations to follow. None until the error has halved."""
        if not 0 < error < math.inf or not goal > 0:
            return None
        if error > self._highest:
            self._highest = self._lowest = error
        self._lowest = min(self._lowest, error)
        if 2 * self._lowest > self._highest:
            return None
        spent = time.monotonic() - self._started
        left = max(0.0, math.log(self._lowest / goal)) / math.log(
            self._highest / self._lowest
        )
        return spent * (left + n_more * (1 + left))


class Progress:
    """Counts finished tasks, from any thread. Silent unless `verbose`."""

    def __init__(
        self, label: str = "", total: int | None = None, verbose: Any = False
    ) -> None:
        self._label, self._total, self._verbose = label, total, bool(verbose)
        self._done, self._note = 0, ""
        self._seconds_left: float | None = None  # Of the current task.
        self._lock = threading.Lock()
        self._started = self._shown = time.monotonic()
        self._bar: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process stays silent.
        return Progress, (self._label, self._total, False)

    def __enter__(self) -> Self:
        if self._verbose:
            try:
                from tqdm.auto import tqdm
            except ImportError:
                return self
            self._bar = tqdm(desc=self._label, total=self._total, miniters=0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self._verbose:
            self._print()

    def advance(
        self, n_done: int = 1, note: str = "", seconds_left: float | None = None
    ) -> None:
        """Count `n_done` more tasks, and say how the current one is going."""
        if not self._verbose:
            return
        with self._lock:
            self._done, self._note = self._done + n_done, note or self._note
            if note or n_done:
                self._seconds_left = seconds_left
            if self._bar is not None:
                self._bar.set_postfix_str(self._remark(), refresh=False)
                self._bar.update(n_done)
            elif time.monotonic() - self._shown >= _SECONDS_BETWEEN_LINES:
                self._print()

    def _remark(self) -> str:
        if self._seconds_left is None:
            return self._note
        return f"{self._note}, about {self._seconds_left:.0f} s left"

    def _print(self) -> None:
        self._shown = time.monotonic()
        seconds = self._shown - self._started
        out_of = f"/{self._total}" if self._total else ""
        line = f"{self._label}: {self._done}{out_of} in {seconds:.1f} s"
        if self._total and 0 < self._done < self._total:
            line += f", about {seconds * (self._total / self._done - 1):.0f} s left"
        print(f"{line}, {self._remark()}" if self._note else line, file=sys.stderr)
