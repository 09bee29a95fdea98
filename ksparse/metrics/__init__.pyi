from .curves import (
    auc as auc,
    best_operating_point as best_operating_point,
    precision_recall_curve as precision_recall_curve,
    roc_convex_hull as roc_convex_hull,
    roc_curve as roc_curve,
)
from .ranking import ndcg as ndcg
from .recovery import irrepresentable_condition as irrepresentable_condition
