"""An estimator's traits, as the tags that scikit-learn reads."""

from typing import Any

import numpy as np


def sklearn_tags(kind: str | None, traits: set[str]) -> Any:
    """`kind` is scikit-learn's estimator type."""
    from sklearn import utils

    targets = utils.TargetTags(
        required=kind in ("classifier", "regressor") or "needs_y" in traits,
        multi_output="multi_output" in traits,
        single_output="no_single_output" not in traits,
    )
    inputs = utils.InputTags(
        sparse=not {"dense_only", "pairwise"} & traits,
        pairwise="pairwise" in traits,
        allow_nan=bool({"allow_nan", "reads_tables"} & traits),
        string="reads_tables" in traits,
        positive_only="positive_only" in traits,
    )
    tags = utils.Tags(kind, targets, input_tags=inputs)
    tags.requires_fit = "needs_no_fit" not in traits
    if kind == "classifier":
        tags.classifier_tags = utils.ClassifierTags(multi_label="multi_label" in traits)
    if kind == "regressor":
        tags.regressor_tags = utils.RegressorTags()
    if "transforms" in traits:
        kept = ["float64", "float32"] if "keeps_float32" in traits else ["float64"]
        tags.transformer_tags = utils.TransformerTags(kept)
    return tags


def older_sklearn_tags(kind: str | None, traits: set[str]) -> dict[str, Any]:
    """The same, for scikit-learn before 1.6."""
    return {
        "requires_y": kind in ("classifier", "regressor") or "needs_y" in traits,
        "multioutput": "multi_output" in traits,
        "multioutput_only": "no_single_output" in traits,
        "multilabel": "multi_label" in traits,
        "pairwise": "pairwise" in traits,
        "allow_nan": bool({"allow_nan", "reads_tables"} & traits),
        "requires_positive_X": "positive_only" in traits,
        "requires_fit": "needs_no_fit" not in traits,
        "preserves_dtype": [np.float64, *[np.float32] * ("keeps_float32" in traits)],
    }
