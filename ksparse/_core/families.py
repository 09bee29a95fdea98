"""The parts in which ksparse can be vendored. See `cli/vendor.py`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

FAMILIES = {
    "lasso": "models.linear.elastic_net models.linear.elastic_net_cv",
    "sparse": "models.linear.elastic_net models.linear.elastic_net_cv models.linear.lars "
    "models.linear.lars_search models.linear.greedy models.linear.group_lasso "
    "models.linear.multi_task models.linear.logistic models.linear.logistic_cv "
    "models.sparse_coding models.graphical_lasso models.graphical_lasso_cv",
    "hinge": "models.linear.svc models.linear.svr models.linear.sgd models.linear.useful_costs",
    "proximal": "models.linear penalties losses",
    "kernel": "models.kernel kernels",
    "svm": "models.svm kernels",
    "kernel_learning": "models.kernel_learning kernels",
    "matrices": "models.matrices",
    "tables": "models.tables",
    "io": "io",
    "vision": "vision",
    "plot": "plot",
    "compat": "compat capi",
}
"""The modules and packages of each. An error names the first that holds what is missing."""

RECORD = "FAMILIES"
"""A file at the top of a partial copy, which lists the families that were asked for."""


def is_within(module: str, homes: Iterable[str]) -> bool:
    """All are dotted names within the package."""
    return any(f"{module}.".startswith(f"{home}.") for home in homes)


@cache
def held_families() -> list[str]:
    """Empty, unless this is a partial copy."""
    record = Path(__file__).parents[1] / RECORD
    return record.read_text().split() if record.exists() else []


def left_out(name: str, module: str) -> ImportError:
    """The error for a public name whose module is not in this partial copy."""
    held = held_families()
    family = next(key for key in FAMILIES if is_within(module, FAMILIES[key].split()))
    return ImportError(
        f"{name} needs the {family} family, and this copy of ksparse was made for "
        f"{', '.join(held)}: vendor it again with --only {','.join([*held, family])}"
    )
