"""An estimator's traits, as the tags that scikit-learn reads."""

from typing import Any

import numpy as np


def older_sklearn_tags(kind: str | None, traits: set[str]) -> dict[str, Any]:
    """The tags of scikit-learn before 1.6. `kind` is its estimator type."""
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


def sklearn_tags(kind: str | None, traits: set[str]) -> Any:
    """The same facts, in the objects that later versions read."""
    from sklearn import utils

    facts = older_sklearn_tags(kind, traits)
    targets = utils.TargetTags(
        required=facts["requires_y"],
        multi_output=facts["multioutput"],
        single_output=not facts["multioutput_only"],
    )
    inputs = utils.InputTags(
        sparse=not {"dense_only", "pairwise"} & traits,
        pairwise=facts["pairwise"],
        allow_nan=facts["allow_nan"],
        string="reads_tables" in traits,
        positive_only=facts["requires_positive_X"],
    )
    tags = utils.Tags(kind, targets, input_tags=inputs)
    tags.requires_fit = facts["requires_fit"]
    if kind == "classifier":
        tags.classifier_tags = utils.ClassifierTags(multi_label=facts["multilabel"])
    if kind == "regressor":
        tags.regressor_tags = utils.RegressorTags()
    if "transforms" in traits:
        kept = [each.__name__ for each in facts["preserves_dtype"]]
        tags.transformer_tags = utils.TransformerTags(kept)
    return tags
