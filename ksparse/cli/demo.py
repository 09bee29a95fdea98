"""Train on a small built-in data set, and print the result."""

import time

from ..datasets import load_digits
from ..models.svm.classifiers import SVC
from .command import Command, Options

COMMAND = Command("demo", "", [], "")


def run(options: Options) -> None:
    X, y = load_digits()
    X_train, y_train, X_test, y_test = X[::2], y[::2], X[1::2], y[1::2]
    print(
        "UCI optical digits (Alpaydin and Kaynak, CC BY 4.0): "
        f"{len(y_train)} to train on, {len(y_test)} to test\n"
    )

    start = time.perf_counter()
    svm = SVC(C=10).fit(X_train, y_train)
    seconds = time.perf_counter() - start
    print(f"SVM, Gaussian kernel, 10 classes: {seconds:.3f} s")
    print(
        f"  test accuracy {svm.score(X_test, y_test):.1%}, {len(svm.support_)} support vectors"
    )
    print(
        f"  objective {svm.objective_:.2f}, within {svm.dual_gap_:.2g} of the optimum"
    )
