"""`max_time`, as a moment that all the tasks of one fit share."""

import math
import time
from typing import Any

from .arguments import check_real
from .threads import checkpoint


class Deadline:
    def __init__(self, max_time: Any = None) -> None:
        if max_time is None:
            max_time = math.inf
        seconds = check_real("max_time", max_time, at_least=0, at_most=math.inf)
        self._moment = time.time() + seconds  # Wall time: other processes share it.

    @property
    def seconds_left(self) -> float:
        """Also a checkpoint, so that every loop that can be timed out can be stopped."""
        checkpoint()
        return self._moment - time.time()

    @property
    def passed(self) -> bool:
        return self.seconds_left <= 0
