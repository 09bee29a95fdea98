"""Time, memory and accuracy of `SVC` on all of Fashion-MNIST.

python benchmarks/svm_large.py
"""

import data
from harness import (
    best_time,
    isolated,
    print_setting,
    time_and_memory,
)
from results import Table


def run(cache_size):
    import ksparse

    (X, y), (X_test, y_test) = data.fashion(60_000), data.fashion(10_000, "t10k")
    model = ksparse.SVC(C=10, gamma=0.01, cache_size=cache_size)
    fit, megabytes, _ = time_and_memory(lambda: model.fit(X, y))
    predict, accuracy = best_time(lambda: model.score(X_test, y_test))
    return (
        fit,
        X.nbytes / 2**20,
        megabytes,
        model.support_vectors_.nbytes / 2**20,
        predict,
        f"{accuracy:.2%}",
    )


if __name__ == "__main__":
    print_setting()
    table = Table(
        "fashion",
        "cache_size",
        "Fit, s",
        "Data, MB",
        "Peak above the data, MB",
        "Support vectors, MB",
        "Predict 10,000, s",
        "Test accuracy",
    )
    for cache_size in ("auto", 100):
        table.add(cache_size, *isolated(run, cache_size))
