"""Fixed costs: each estimator against its scikit-learn namesake, on 200 rows of 20 columns.

python benchmarks/small.py [NAME ...]
"""

import sys
import warnings

import numpy as np
from harness import Verdicts, best_time, isolated, print_head, print_row, print_setting

# The target, and the arguments that both get.
CASES = {
    **dict.fromkeys(
        ["SVC", "NuSVC", "LinearSVC", "LogisticRegression"], ("classes", {})
    ),
    "LogisticRegressionCV": ("classes", {"scoring": "neg_log_loss"}),
    "SGDClassifier": ("classes", {"random_state": 0}),
    **dict.fromkeys(["SVR", "NuSVR", "LassoCV", "ElasticNetCV"], ("real", {})),
    **dict.fromkeys(["Lasso", "ElasticNet", "LassoLars"], ("real", {"alpha": 0.05})),
    "MultiTaskLasso": ("tasks", {"alpha": 0.05}),
    "KernelRidge": ("real", {"kernel": "rbf"}),
    "OneClassSVM": (None, {}),
    "GraphicalLasso": (None, {}),
    "KernelPCA": (None, {"n_components": 2, "kernel": "rbf"}),
    "NMF": (None, {"n_components": 5}),
    "SparsePCA": (None, {"n_components": 5, "alpha": 0.5, "random_state": 0}),
    "DictionaryLearning": (
        None,
        {"n_components": 5, "max_iter": 20, "random_state": 0},
    ),
}


def milliseconds(engine, names):
    if engine == "ksparse":
        import ksparse

        kinds = {name: getattr(ksparse, name) for name in names}
    else:
        from sklearn.utils import all_estimators

        kinds = dict(all_estimators())
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X = np.abs(rng.normal(size=(200, 20)) + rng.normal(size=(200, 1)))
    t = X[:, :5] @ rng.normal(size=5) + rng.normal(size=200) / 2
    targets = {
        None: None,
        "real": t,
        "classes": t > np.median(t),
        "tasks": np.c_[t, X[:, 0] - t],
    }

    def fit(name):
        return kinds[name](**CASES[name][1]).fit(X, targets[CASES[name][0]])

    return [1e3 * best_time(lambda name=name: fit(name), 0.5, 100)[0] for name in names]


if __name__ == "__main__":
    print_setting("scikit-learn")
    chosen, verdicts = sys.argv[1:] or list(CASES), Verdicts()
    ours, theirs = (
        np.array(isolated(milliseconds, e, chosen)) for e in ("ksparse", "scikit-learn")
    )
    print_head("Fit, ms", "ksparse", "scikit-learn", "Ratio")
    for row in zip(chosen, ours, theirs, theirs / ours, strict=True):
        print_row(*row)
    print()
    verdicts.at_least("200 rows, worst ratio to scikit-learn", min(theirs / ours), 1)
    verdicts.exit()
