"""Sparse codes of 100,000 image patches against SPAMS.

python benchmarks/coding.py
"""

import data
import numpy as np
from harness import Verdicts, best_time, isolated, print_setting
from results import Table

ALPHA, N_NONZERO = 0.15, 10


def learn_dictionary():
    import spams

    options = {
        "K": 256,
        "lambda1": ALPHA,
        "iter": 200,
        "batchsize": 512,
        "verbose": False,
    }
    D = spams.trainDL(data.patches(100_000).T, **options).T
    return D / np.linalg.norm(D, axis=1, keepdims=True)


def run(engine, algorithm, D):
    """Seconds, and the mean objective."""
    X, lasso = data.patches(100_000), algorithm == "lasso_lars"
    if engine == "ksparse":
        from ksparse import sparse_encode

        options = {"alpha": ALPHA, "n_nonzero_coefs": N_NONZERO, "sparse_output": True}
        seconds, codes = best_time(
            lambda: sparse_encode(X, D, algorithm=algorithm, **options)
        )
    else:
        import spams

        encode, options = (
            (spams.lasso, {"lambda1": ALPHA})
            if lasso
            else (spams.omp, {"L": N_NONZERO})
        )
        seconds, codes = best_time(
            lambda: encode(X.T, np.asfortranarray(D.T), **options).T
        )
    return seconds, (
        np.sum((X - codes @ D) ** 2) / 2 + lasso * ALPHA * abs(codes).sum()
    ) / len(X)


if __name__ == "__main__":
    print_setting("spams-bin")
    dictionary, rows = isolated(learn_dictionary), {}
    table = Table(
        "codes", "Codes", "ksparse", "SPAMS", "Ratio", "Objective / SPAMS's - 1"
    )
    for algorithm in ("lasso_lars", "forward"):
        ours, theirs = (
            isolated(run, engine, algorithm, dictionary)
            for engine in ("ksparse", "SPAMS")
        )
        rows[algorithm] = theirs[0] / ours[0], ours[1] / theirs[1] - 1
        table.add(
            algorithm,
            ours[0],
            theirs[0],
            rows[algorithm][0],
            f"{rows[algorithm][1]:.0e}",
        )
    verdicts = Verdicts()
    for algorithm, (ratio, excess) in rows.items():
        verdicts.check(f"{algorithm}: objective within 1e-6", excess <= 1e-6)
        verdicts.at_least(f"{algorithm} against SPAMS", ratio, 1.5)
    verdicts.exit()
