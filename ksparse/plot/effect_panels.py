"""What hierarchical kernel learning has found, one set of variables at a time."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.aliases import Floats, Indices
from .._core.arguments import check_integer
from .._core.docstrings import documented
from .._core.extras import require
from .canvas import ACCENT, FAINT, axes, fitted, literal

if TYPE_CHECKING:
    from ..models.kernel_learning.hkl_base import HierarchicalModel

_N_COLUMNS, _PANEL = 3, (4.4, 3.3)  # Inches.
_MOST_BARS, _MOST_LETTERS, _N_POINTS = 12, 44, 200
_BLUE = "#1f77b4"


def _label(text: Any) -> str:
    text = str(text)
    return literal(
        text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 1] + "…"
    )


@dataclass(frozen=True)
class _Drawing:
    model: Any
    output: int
    unit: str  # What an effect adds to.

    def name(self, i: int) -> str:
        names = getattr(self.model, "feature_names_in_", None)
        if self.model._outline is None:
            return f"kernel {i}"
        return f"x{i}" if names is None else names[i]

    def title(self, variables: tuple[int, ...]) -> str:
        if self.model._reads_patterns:
            place = list(self.model._means()).index(variables)
            return _label(self.model.effects_[place]["variables"][0])
        return _label(" \N{MULTIPLICATION SIGN} ".join(map(self.name, variables)))

    def values(self, variables: tuple[int, ...], *columns: Floats) -> Floats:
        X = np.zeros((columns[0].size, self.model.n_features_in_))
        X[:, variables] = np.transpose([column.ravel() for column in columns])
        return self.model._centred_effects(X, [variables])[0, self.output].reshape(
            columns[0].shape
        )

    def levels(self, i: int) -> list[str] | None:
        return self.model._levels[i] if self.model._levels else None

    def shown(self, i: int) -> Indices:
        """Which steps are drawn: a number's all, and a category's commonest."""
        counts = self.model._outline[i,]["counts"]
        if self.levels(i) is None:
            return np.arange(len(counts))
        return np.sort(
            np.argsort(-counts, kind="stable")[
                : min(_MOST_BARS, np.count_nonzero(counts))
            ]
        )

    def shares(self, ax: Any, shares: dict[tuple[int, ...], float]) -> None:
        sets = list(shares)[:_MOST_BARS]
        ax.barh(range(len(sets)), [100 * shares[each] for each in sets], color=_BLUE)
        ax.set_yticks(range(len(sets)), map(self.title, sets), size=8)
        ax.set(xlabel="share of the variance, %", ylim=(max(1, len(sets)) - 0.4, -0.6))
        ax.set_title(f"The largest {len(sets)} of {len(shares)} effects", size=10)

    def bars(self, ax: Any, i: int, levels: list[str]) -> None:
        codes, names = 1.0 * self.shown(i), [levels[k] for k in self.shown(i)]
        if self.model._outline[i,]["missing"]:
            codes, names = np.r_[codes, np.nan], [*names, "(missing)"]
        values = self.values((i,), codes)
        order = values.argsort()
        ax.barh(
            range(len(order)),
            values[order],
            color=np.where(values[order] > 0, ACCENT, _BLUE),
        )
        ax.set_yticks(range(len(order)), [_label(names[k]) for k in order], size=8)
        ax.axvline(0, color=FAINT, linewidth=0.8)
        ax.set_xlabel(self.unit)

    def curve(self, ax: Any, i: int) -> None:
        outline = self.model._outline[i,]
        steps, counts = outline["steps"], outline["counts"]
        x = (
            steps
            if outline["discrete"]
            else np.linspace(steps[0], steps[-1], _N_POINTS)
        )
        ax.axhline(0, color=FAINT, linewidth=0.8)
        ax.plot(
            x,
            self.values((i,), x),
            "o-" if outline["discrete"] else "-",
            color=_BLUE,
            markersize=4,
        )
        if outline["missing"]:
            ax.axhline(
                self.values((i,), np.array([np.nan]))[0],
                color=ACCENT,
                linestyle="--",
                label="missing",
            )
            ax.legend(frameon=False, fontsize=8)
        # The rows' histogram runs along the foot, whatever the scale.
        ax.vlines(
            steps,
            0,
            0.12 * counts / counts.max(),
            FAINT,
            linewidth=3,
            transform=ax.get_xaxis_transform(),
            zorder=0,
        )
        ax.set(xlabel=_label(self.name(i)), ylabel=self.unit)
        ax.locator_params("x", nbins=5)

    def heat_map(self, ax: Any, pair: tuple[int, ...]) -> None:
        shown, outline, places = [self.shown(i) for i in pair], self.model._outline, []
        steps = [
            outline[i,]["steps"][some] for i, some in zip(pair, shown, strict=True)
        ]
        values = self.values(pair, *np.meshgrid(*steps, indexing="ij"))
        if pair in outline:  # Where no row lies, the model says nothing.
            values = np.ma.masked_where(~outline[pair][np.ix_(*shown)], values)
        for axis, i, some, at in zip(
            (ax.xaxis, ax.yaxis), pair, shown, steps, strict=True
        ):
            places.append(
                at if (levels := self.levels(i)) is None else np.arange(len(at))
            )
            axis.set_label_text(_label(self.name(i)))
            if levels is not None:
                slant = {"rotation": 35, "ha": "right"} if axis is ax.xaxis else {}
                axis.set_ticks(
                    places[-1], [_label(levels[k]) for k in some], size=8, **slant
                )
        size = float(np.abs(np.ma.filled(values, 0)).max()) or 1.0
        mesh = ax.pcolormesh(
            *places, values.T, shading="nearest", cmap="coolwarm", vmin=-size, vmax=size
        )
        ax.figure.colorbar(mesh, ax=ax, label=self.unit)

    def effect(self, ax: Any, variables: tuple[int, ...], share: float) -> None:
        if len(variables) == 2:
            self.heat_map(ax, variables)
        elif (levels := self.levels(variables[0])) is None:
            self.curve(ax, variables[0])
        else:
            self.bars(ax, variables[0], levels)
        ax.set_title(
            f"{self.title(variables)}: {100 * share:.2g}%"
            if share < 0.995
            else self.title(variables),
            size=10,
        )


def _drawing(model: Any, label: Any) -> _Drawing:
    if not hasattr(model, "classes_"):
        return _Drawing(model, 0, "effect on log y" if model._link else "effect on y")
    classes = model.classes_.tolist()
    choices = classes[1:] if len(classes) == 2 else classes
    if label is not None and label not in choices:
        raise ValueError(f"label must be one of {choices}, got {label!r}")
    output = 0 if label is None else choices.index(label)
    return _Drawing(model, output, _label(f"log-odds of {choices[output]}"))


@documented
def effects(
    model: HierarchicalModel, *, most: int = 8, label: Hashable | None = None
) -> Any:
    """Draw an HKL model's largest effects, in the data's own units.

    The first panel has their shares of the variance. Then a number is a curve above its
    histogram, a category is bars for its 12 commonest levels, and a pair is a heat map, which is
    blank where no training row lies. Effects of more variables have only their share.

    Parameters
    ----------
    model : HKLRegressor, HKLClassifier or a CV form of one
        A fitted model.
    most : int
        The number of effects that get a panel.
    label : a class
        Of more than two classes, the one whose scores are drawn. The default is the first.

    Returns
    -------
    list of matplotlib Axes
        The panels, on a new figure.

    Examples
    --------
    >>> import numpy as np, ksparse
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = ksparse.HKLRegressorCV().fit(X, X[:, 0] * X[:, 1] + np.sin(X[:, 2]))
    >>> len(ksparse.plot.effects(model, most=2))
    3
    """
    fitted(model, "terms_", "a fitted HKL model")
    most, drawing = check_integer("most", most, 0), _drawing(model, label)
    shares = {
        each: effect["share"]
        for each, effect in zip(model._means(), model.effects_, strict=True)
        if each
    }
    drawn = [each for each in shares if len(each) <= 2 and model._outline][:most]
    n_columns, n_rows = min(_N_COLUMNS, len(drawn) + 1), len(drawn) // _N_COLUMNS + 1
    figure = require("matplotlib.pyplot", "plot").figure(
        figsize=np.multiply(_PANEL, (n_columns, n_rows)), layout="constrained"
    )
    # Each has a figure of its own, so that long labels narrow no other panel.
    places = figure.subfigures(n_rows, n_columns, squeeze=False).ravel()
    panels = [axes(place.subplots()) for place in places[: len(drawn) + 1]]
    drawing.shares(panels[0], shares)
    for ax, variables in zip(panels[1:], drawn, strict=True):
        drawing.effect(ax, variables, shares[variables])
    return panels
