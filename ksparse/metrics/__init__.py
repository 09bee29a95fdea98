"""Measures of models and of designs."""

from .curves import (
    auc,
    best_operating_point,
    precision_recall_curve,
    roc_convex_hull,
    roc_curve,
)
from .ranking import ndcg
from .recovery import irrepresentable_condition

__all__ = [
    "auc",
    "best_operating_point",
    "irrepresentable_condition",
    "ndcg",
    "precision_recall_curve",
    "roc_convex_hull",
    "roc_curve",
]
