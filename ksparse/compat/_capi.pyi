from collections.abc import Callable
from typing import Any

def table(plan: Callable[[Any, int], dict[str, Any]]) -> object: ...
