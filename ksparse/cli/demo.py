"""Train on a small built-in data set, and print the result."""

import time

from .._core.command import Command, Options
from ..datasets import load_digits
from ..models.linear.elastic_net import lasso_path
from ..models.svm.classifiers import SVC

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

    # One test image as a sparse mix of the training images.
    start = time.perf_counter()
    alphas, coefs, gaps = lasso_path(X_train.T, X_test[0], positive=True)
    seconds = time.perf_counter() - start
    code = coefs[:, -1]
    share = code[y_train == y_test[0]].sum() / code.sum()
    print(
        f"\nLasso path of a test {y_test[0]} on the training images, "
        f"{len(alphas)} alphas: {seconds:.3f} s"
    )
    print(
        f"  {(code > 0).sum()} images used, with {share:.0%} of the weight on {y_test[0]}s"
    )
    print(f"  every objective within {gaps.max():.2g} of the optimum")
