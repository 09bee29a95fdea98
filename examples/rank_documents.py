"""
Ranking documents
=================

Rank documents within queries, scored by five folds of queries.

The file is SVMlight text with `qid:`, such as MQ2008 from LETOR 4.0 (Qin and Liu).

Run ``python examples/rank_documents.py FILE``.
"""

import sys

import numpy as np

import ksparse

X, grades, queries = ksparse.io.load_svmlight(sys.argv[1], query_id=True)
folds = np.unique(queries, return_inverse=True)[1] % 5
models = {
    "linear": ksparse.RankSVM(C=0.1),
    "linear, squared hinge": ksparse.RankSVM(C=0.1, loss="squared_hinge"),
    "Gaussian, rank 100": ksparse.RankSVM(C=0.1, kernel="rbf", rank=100),
}
higher, lower = np.nonzero((grades[:, None] > grades) & (queries[:, None] == queries))


def show(name, scores):
    accuracy = np.mean(1 + np.sign(scores[higher] - scores[lower])) / 2
    ndcg = ksparse.metrics.ndcg(grades, scores, queries, k=10, gain="exponential")
    print(f"{name:>21}: pairwise accuracy {accuracy:.3f} NDCG@10 {ndcg:.3f}")


show("random order", np.zeros(len(grades)))
for name, model in models.items():
    scores = np.empty(len(grades))
    for fold in range(5):
        train, test = folds != fold, folds == fold
        model.fit(X[train], grades[train], queries[train])
        scores[test] = model.predict(X[test])
    show(name, scores)
show("perfect order", grades)
