"""The weights that a multiple kernel model has learned."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.arguments import check_integer
from .._core.docstrings import documented
from .._core.estimator import Estimator
from .canvas import axes, check_names, fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@documented
def kernel_weights(
    model: Estimator,
    *,
    names: Iterable[str] | None = None,
    most: int = 20,
    ax: Axes | None = None,
) -> Any:
    """Draw a bar for each of a multiple kernel model's heaviest kernels.

    Parameters
    ----------
    model : MKLClassifier or MKLRegressor
        A fitted one.
    names : list of str or None
        One for each kernel.
    most : int
        The most bars.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np
    >>> import ksparse
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> ax = ksparse.plot.kernel_weights(ksparse.MKLRegressor().fit(X, np.cos(X[:, 2])))
    """
    weights = fitted(model, "kernel_weights_", "a fitted MKLClassifier or MKLRegressor")
    names = check_names(names, len(weights), "kernels")
    order = np.argsort(-weights, kind="stable")[: check_integer("most", most, 1)]
    ax = axes(ax, (6, 1.2 + 0.25 * len(order)))
    labels = [names[j] if names else f"kernel {j}" for j in order]
    bars = ax.barh(range(len(order)), weights[order], tick_label=labels)
    ax.bar_label(bars, fmt="%.2g", padding=3, fontsize=8)
    ax.yaxis.set_inverted(True)
    n_used = np.count_nonzero(weights)
    ax.set_xlabel(f"weight ({n_used} of {len(weights)} kernels are used)")
    return ax
