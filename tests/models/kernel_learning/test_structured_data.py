import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ksparse
from ksparse import HKLClassifier, MKLClassifier
from ksparse.kernels import Graph, PyramidMatch, Spectrum, Walk


def test_the_example_finds_the_motifs_length(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(Path(__file__).parents[3] / "examples/motif_length.py"))
    hkl, mkl = found["hkl"], found["mkl"]
    assert hkl.feature_importances_[:3].min() > 0.1 > 10 * hkl.feature_importances_[3]
    assert not hkl.feature_importances_[4:].any()
    assert hkl.feature_importances_.argmax() == mkl.kernel_weights_.argmax() == 2
    assert hkl.dual_gap_ <= 1e-4 * hkl.objective_
    scores = [float(line[-4:]) for line in capsys.readouterr().out.splitlines()[-2:]]
    assert min(scores) > 0.8


def strings(rng, y):
    X = ["".join(rng.choice(list("abc"), 12)) + ("xy", "yx")[k] for k in y]
    return X, [Spectrum(1), Spectrum(2)]


def graphs(rng, y):
    """Rings, whose two labels alternate or come in two runs."""
    sizes = 2 * rng.integers(3, 7, len(y))
    X = [
        Graph(
            np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0),
            np.arange(n) % 2 if k else 2 * np.arange(n) // n,
        )
        for n, k in zip(sizes, y, strict=True)
    ]
    return X, [Walk(0), Walk(2)]


def point_sets(rng, y):
    X = [rng.normal(3 * k, size=(rng.integers(5, 9), 2)) for k in y]
    return X, [PyramidMatch(1), PyramidMatch(3)]


@pytest.mark.parametrize("kind", [MKLClassifier, HKLClassifier])
@pytest.mark.parametrize("make", [strings, graphs, point_sets])
def test_the_kernel_that_separates_the_classes_is_chosen(make, kind, tmp_path):
    y = np.arange(80) % 2
    X, kernels = make(np.random.default_rng(0), y)
    model = kind(kernels).fit(X[:50], y[:50])
    weights = (
        model.kernel_weights_ if kind is MKLClassifier else model.feature_importances_
    )
    assert weights[1] > 0.8
    assert model.score(X[50:], y[50:]) > 0.9
    ksparse.io.save(model, tmp_path / "model")
    twin = ksparse.io.load(tmp_path / "model")
    assert_array_equal(twin.decision_function(X), model.decision_function(X))
