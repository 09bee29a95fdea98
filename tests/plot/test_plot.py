"""Each figure shows its numbers. Set KSPARSE_FIGURES to a folder to keep them."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from raw_frames import raw_frame
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs, run_python

import ksparse
from ksparse import kernels, metrics, plot

X, y, t = blobs(120, 2, 12, spread=0.9)
PLANE = pd.DataFrame(X[:, :2], columns=["width", "height"])


@pytest.fixture(autouse=True)
def drawn(request, tmp_path):
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(
            Path(os.environ.get("KSPARSE_FIGURES", tmp_path))
            / f"{request.node.name}.png",
            dpi=70,
        )
    plt.close("all")


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("function", "place", "scale"),
    [(ksparse.lasso_path, 1, "log"), (ksparse.lars_path, 2, "linear")],
    ids=["grid", "knots"],
)
def test_path(function, place, scale):
    result, given = function(X, t), plt.subplots(layout="constrained")[1]
    assert (
        plot.path(result[0], result[place], names=list("abcdefghijkl"), ax=given)
        is given
    )
    assert (set(labels(given)[:2]), given.get_xscale()) == ({"a", "l"}, scale)
    assert_allclose(
        next(line for line in given.lines if line.get_label() == "l").get_ydata(),
        result[place][11],
    )


@pytest.mark.parametrize("make", [ksparse.svm_path, ksparse.asymmetry_path])
def test_svm_path(make):
    path = make(X[:40, :2], y[:40])
    shares = np.array([line.get_ydata()[9] for line in plot.path(path).lines])
    model = path.at(path.knots[9])
    bounds = model.C * model.class_weight_[y[model.support_]]
    assert_allclose(
        np.sort(shares[shares > 1e-9]), np.sort(np.abs(model.dual_coef_[0]) / bounds)
    )


@pytest.mark.parametrize(
    "model",
    [
        *(
            ksparse.LassoCV(),
            ksparse.ElasticNetCV(l1_ratio=[0.5, 1]),
            ksparse.GroupLassoCV(2),
        ),
        *(
            ksparse.KernelRidgeCV(np.geomspace(1e-3, 1e3, 9)),
            ksparse.HKLRegressorCV(max_nodes=100),
        ),
        *(
            ksparse.LogisticRegressionCV(),
            ksparse.LogisticRegressionCV(l1_ratios=[0, 1]),
            ksparse.SVCCV(kernel="linear"),
            ksparse.PenalizedClassifierCV(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
def test_cv_curve(model):
    classifies = hasattr(model, "decision_function")
    curve, chosen = plot.cv_results(model.fit(X[:, ::3], y if classifies else t)).lines
    values, means = curve.get_data()
    assert means[values == chosen.get_xdata()[0]] == (
        np.nanmax if classifies else np.nanmin
    )(means)


def counts_above(ax):
    return [int(text.get_text()) for text in ax.child_axes[0].get_xticklabels()]


@pytest.mark.parametrize(
    ("result", "axis"),
    [
        (lambda: ksparse.lasso_path(X, t), "alpha"),
        (lambda: ksparse.lars_path(X, t), "alpha"),
        (lambda: ksparse.GroupLasso(2).path(X, t), "alpha"),
        (lambda: ksparse.penalized_path(X, y, loss="logistic", alphas=12), "alpha"),
        (lambda: ksparse.CoxRegressor().path(X, np.c_[t, y]), "alpha"),
        (lambda: ksparse.LogisticRegression(l1_ratio=1).path(X, y, "auto"), "C"),
        (lambda: ksparse.LogisticRegression(l1_ratio=1).path(X, y, 12), "C"),
        (lambda: ksparse.LassoLars(0.01).fit(X, t), "alpha"),
        (lambda: ksparse.GreedyRegressor(8).fit(X, t), "step"),
    ],
)
def test_a_path_is_drawn_as_it_comes(result, axis):
    ax = plot.path(result())
    assert ax.get_xlabel() == axis
    assert counts_above(ax)[0] == 0 < 4 < counts_above(ax)[-1] <= 12


@pytest.mark.parametrize(
    ("model", "target", "axis"),
    [
        (ksparse.LassoCV(), t, "alpha"),
        (ksparse.GroupLassoCV(2), t, "alpha"),
        (ksparse.PenalizedRegressorCV("poisson"), np.exp(t), "alpha"),
        (ksparse.PenalizedClassifierCV(), np.digitize(t, [-0.5, 0.5]), "alpha"),
        (ksparse.CoxRegressorCV(), np.c_[t, y], "alpha"),
        (ksparse.LogisticRegressionCV(Cs="auto", l1_ratios=[1]), t > 0, "C"),
    ],
    ids=lambda given: type(given).__name__,
)
@pytest.mark.parametrize("draw", [plot.path, plot.cv_results])
def test_a_search_is_drawn_from_its_pipeline(draw, model, target, axis):
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    ax = draw(make_pipeline(StandardScaler(), model).fit(frame, target))
    assert ax.get_xlabel() == axis
    assert ax.lines[-1].get_xdata()[0] == np.ravel(getattr(model, f"{axis}_"))[0]
    assert counts_above(ax)[0] <= 1 < counts_above(ax)[-1]
    assert draw is plot.cv_results or {"a", "l"} <= set(labels(ax))


def test_cv_map():
    model = ksparse.SVCCV().fit(X, y)
    assert_allclose(
        plot.cv_results(model).images[0].get_array().T.ravel(),
        model.cv_results_["mean_test_score"],
    )


def test_boundary_and_margins():
    model = ksparse.SVC(C=3).fit(PLANE, y)
    ax = plot.decision_boundary(model, PLANE, y)
    contours = [c for c in ax.collections if hasattr(c, "levels") and not c.filled]
    assert [c.levels[0] for c in contours] == [-1, 0, 1]
    for contour in contours:
        on_it = pd.DataFrame(contour.get_paths()[0].vertices, columns=PLANE.columns)
        assert_allclose(model.decision_function(on_it), contour.levels[0], atol=0.01)
    assert_allclose(ax.collections[-1].get_offsets(), model.support_vectors_)


def test_boundary_of_three_classes():
    points, classes, _ = blobs(90, 3, 2, seed=3, spread=1.5)
    names = np.array(["ash", "elm", "oak"])[classes]
    assert labels(
        plot.decision_boundary(
            ksparse.KernelNeighborsClassifier().fit(points, names), points, names
        )
    ) == ["ash", "elm", "oak"]


def test_roc():
    fpr, tpr, _ = metrics.roc_curve(
        y, X[:, :2] @ (X[y == 1, :2].mean(0) - X[y == 0, :2].mean(0))
    )
    best, _ = metrics.best_operating_point(fpr, tpr, false_negative_cost=2)
    assert_allclose(
        plot.roc(fpr, tpr, false_negative_cost=2).lines[-1].get_xydata(),
        [[fpr[best], tpr[best]]],
    )


def test_kernel_weights():
    model = ksparse.MKLRegressor(C=0.05).fit(X, t)
    assert [bar.get_width() for bar in plot.kernel_weights(model).patches] == sorted(
        model.kernel_weights_
    )[::-1]


def test_hierarchy():
    Z = pd.DataFrame(
        np.random.default_rng(0).normal(size=(300, 5)),
        columns=["age", "dose", "sex", "bmi", "site"],
    )
    model = ksparse.HKLRegressor(alpha=0.02).fit(Z, Z.age * Z.dose**2 + np.sin(Z.bmi))
    assert {"1", "age", "dose", "age·dose", "age·dose$^{2}$"} <= {
        text.get_text() for text in plot.hierarchy(model).texts
    }


def test_hierarchy_of_kernels():
    model = ksparse.HKLRegressor(
        [kernels.Linear(), kernels.Polynomial(2), kernels.Gaussian()], alpha=0.002
    ).fit(X, t * X[:, 1])
    assert len(plot.hierarchy(model).texts) == len(model.terms_) > 1
    model.terms_.sort(key=lambda term: term["degrees"])  # The root needs no ancestor.
    assert len(plot.hierarchy(model, most=1).texts) == 1


def test_dictionary():
    model = ksparse.DictionaryLearning(12, max_iter=10, alpha=5).fit(
        ksparse.datasets.load_digits()[0][:200]
    )
    atom = model.components_[5].reshape(8, 8)
    assert_allclose(
        plot.dictionary(model).images[0].get_array()[9:17, 9:17, 0],
        0.5 + atom / np.abs(atom).max() / 2,
        atol=1e-6,
    )


def test_what_cannot_be_drawn_is_named():
    svm = ksparse.SVC().fit(PLANE, y)
    search = GridSearchCV(ksparse.Lasso(), {"alpha": [1, 2]})
    for call, message in [
        (lambda: plot.decision_boundary(ksparse.SVC().fit(X, y), X), "2 features"),
        (lambda: plot.cv_results(ksparse.LassoCV()), "not fitted"),
        (lambda: plot.hierarchy(ksparse.SVC().fit(X, y)), "HKL"),
        (lambda: plot.dictionary(X[:, :10]), "need a shape"),
        (lambda: plot.dictionary(X[:, :4], (-2, -2)), "need a shape"),
        (lambda: plot.path([1, 2], X), "alphas"),
        (lambda: plot.path([1, 2], X[:5, :2], names=["a"]), "1 entries for 5 features"),
        (lambda: plot.cv_results(search.fit(X, t)), "a search over C"),
        (lambda: plot.decision_boundary(svm, PLANE, y.astype(str)), "y holds '0'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_without_matplotlib_the_error_names_the_extra():
    assert 'pip install ".[plot]"' in run_python("""
        import sys
        sys.modules["matplotlib"] = None
        import ksparse
        try:
            ksparse.plot.roc([0], [1])
        except ImportError as error:
            print(error)
    """)


def test_effects_are_drawn_in_the_datas_units():
    frame, y = raw_frame(600)
    model = ksparse.HKLRegressor("local").fit(frame[["colour", "size", "age"]], y)
    panels = {ax.get_title().partition(":")[0]: ax for ax in plot.effects(model)}
    column = [effect["variables"] for effect in model.effects_].index(("age",))
    x, drawn = panels["age"].lines[1].get_data()
    rows = frame[["colour", "size"]][: len(x)].assign(age=x)
    np.testing.assert_allclose(drawn, model.contributions(rows)[:, column])
    assert 0.9e-6 < x.max() <= 1e-6
    assert r"\$blue\$" in [
        label.get_text() for label in panels["colour"].get_yticklabels()
    ]
    assert panels["colour \N{MULTIPLICATION SIGN} size"].collections
    panels["age"].figure.canvas.draw()


def test_effects_of_classes_kernels_and_a_constant():
    frame, y = raw_frame(300)
    model = ksparse.HKLClassifier("local").fit(frame, np.digitize(y, [1, 2]))
    assert plot.effects(model, most=1, label=2)[1].get_ylabel() == "log-odds of 2"
    with pytest.raises(ValueError, match="label must be one of"):
        plot.effects(model, label=3)
    for other in (
        ksparse.HKLRegressor([ksparse.kernels.Linear()]),
        ksparse.HKLRegressor(alpha=9),
    ):
        assert len(plot.effects(other.fit(y[:, None], y))) == 1


def test_long_names_do_not_overlap_in_a_hierarchy():
    frame, y = raw_frame(600)
    model = ksparse.HKLRegressor("local", alpha=1e-4).fit(
        frame.add_suffix(" of the customer"), y
    )
    ax = plot.hierarchy(model)
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(boxes) > 15
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
