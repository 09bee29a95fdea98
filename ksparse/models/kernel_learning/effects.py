"""A hierarchical model's terms, summed by the set of variables that they use."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..._core.aliases import Floats
from ..._core.threads import Team, checkpoint, slices
from ...solvers.kernel_learning.features import ALL, Features
from .basis import Terms

Variables: TypeAlias = tuple[int, ...]
ROWS_AT_ONCE = 8192
_VALUES_AT_ONCE = 1 << 21


def scores_of(features: Features, terms: Terms, intercepts: Floats | float) -> Floats:
    """Evaluate the model, in a row for each output."""
    scores = np.outer(intercepts, np.ones(len(features.root)))
    for rows in slices(scores.shape[1], ROWS_AT_ONCE):
        for node, coef in terms.items():
            checkpoint()
            scores[:, rows] += np.dot(coef.T, features.of(node, rows))
    return scores


def effect_values(
    features: Features, terms: Terms, sets: list[Variables], rows: slice = ALL
) -> Floats:
    """By set, output and sample, not centred. Terms of other sets are left out."""
    places = {variables: k for k, variables in enumerate(sets)}
    values = np.zeros((len(sets), terms[()].shape[1], len(features.root[rows])))
    for node, coef in terms.items():
        if (k := places.get(features.variables(node))) is not None:
            checkpoint()
            values[k] += np.dot(coef.T, features.of(node, rows))
    return values


@dataclass(frozen=True)
class Effects:
    """The largest comes first, and the empty set last."""

    sets: list[Variables]
    means: Floats  # By set and output.
    shares: Floats
    importances: Floats  # By variable.


def measure_effects(
    features: Features, terms: Terms, weights: Floats, team: Team
) -> Effects:
    """On the training rows. A set whose terms are all zero is there only as an ancestor."""
    used = {features.variables(node) for node, coef in terms.items() if coef.any()}
    sets = [*sorted(used - {()}), ()]
    shape = len(sets), terms[()].shape[1]

    def moments(rows: slice) -> tuple[Floats, Floats]:
        values = effect_values(features, terms, sets, rows)
        scaled = (values * np.sqrt(weights[rows])).reshape(len(sets), -1)
        return values @ weights[rows], scaled @ scaled.T

    height = min(ROWS_AT_ONCE, 1 + _VALUES_AT_ONCE // math.prod(shape))
    means, products = np.zeros(shape), np.zeros((len(sets),) * 2)
    parts = slices(len(weights), height)
    for wave in slices(len(parts), team.size):
        for first, second in team.map(moments, parts[wave]):
            means, products = means + first, products + second
    covariances = products - means @ means.T
    variances, by_variable = (
        covariances.diagonal().clip(0),
        np.zeros(len(features.blocks)),
    )
    for i in set().union(*sets) if features.are_products else ():
        own = np.array([i in variables for variables in sets])
        by_variable[i] = max(0, own @ covariances @ own)
    order = np.r_[np.argsort(-variances[:-1], kind="stable"), len(sets) - 1]
    return Effects(
        [sets[k] for k in order],
        means[order],
        variances[order] / (variances.sum() or 1),
        by_variable / (by_variable.sum() or 1),
    )
