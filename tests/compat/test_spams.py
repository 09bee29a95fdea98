"""The same calls on SPAMS and on ours."""

from copy import deepcopy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from penalty_oracle import random_lists
from spams_peer import assert_same, graph_of, random_tree, real, tree_of

from ksparse.compat import spams as ours

F, rng = np.asfortranarray, np.random.default_rng(0)
X, D = F(rng.normal(size=(16, 30))), real.normalize(F(rng.normal(size=(16, 24))))
U, DESIGN = F(2 * rng.normal(size=(12, 3))), F(rng.normal(size=(40, 12)))
Y = F(DESIGN[:, :3] + rng.normal(size=(40, 3)))
TREE = tree_of(random_tree(rng, 8), rng.uniform(0.5, 1.5, 8), [1, 2, 0, 2, 1, 3, 2, 1])
GRAPH = graph_of(
    [*random_lists(rng, 12, 7), list(range(12))], rng.uniform(0.5, 1.5, 8), 12
)
GRAPH["groups"] = sp.csc_matrix(([True, True], ([1, 2], [0, 0])), (8, 8))
LAMBDAS = {"lambda1": 0.5, "lambda2": 0.3, "lambda3": 0.2}


@pytest.mark.parametrize(("mode", "lambda1"), [(0, 2), (1, 5), (2, 0.4)])
@pytest.mark.parametrize("pos", [False, True])
def test_the_lassos(mode, lambda1, pos):
    options = {"mode": mode, "lambda1": lambda1 + 7 * (pos and mode == 1), "pos": pos}
    assert_same("lasso", X, D, return_reg_path=True, **options)
    assert_same("lasso", X, Q=F(D.T @ D), q=F(D.T @ X), **options)
    assert_same(
        "lassoWeighted",
        X,
        D,
        F(np.random.default_rng(1).uniform(0.5, 2, (24, 30))),
        **options,
    )
    assert_same(
        "lassoMask", X, D, F(np.random.default_rng(1).random(X.shape) < 0.8), **options
    )


@pytest.mark.parametrize(
    "options", [{"lambda2": 0.1}, {"ols": True}, {"L": 2}, {"max_length_path": 4}]
)
def test_the_lassos_options(options):
    assert_same(
        "lasso", X, D, lambda1=1, return_reg_path="ols" not in options, **options
    )


@pytest.mark.parametrize(
    "options", [{"L": 5}, {"eps": 4.0}, {"lambda1": 0.3}, {"L": 4, "eps": 8.0}]
)
def test_omp(options):
    assert_same("omp", X, D, return_reg_path=True, **options)


def test_any_order_and_precision():
    assert_same("lasso", F(X, "f4"), F(D, "f4"), lambda1=0.4, atol=1e-3)
    assert_same("normalize", X)
    assert_allclose(
        ours.lasso(X.copy("C"), D.tolist(), lambda1=0.4).toarray(),
        real.lasso(X, D, lambda1=0.4).toarray(),
    )
    assert ours.omp(X[:, :3], D, L=[1, 2, 3]).getnnz(axis=0).tolist() == [1, 2, 3]


ON_VECTORS = [
    "l1",
    "l2",
    "linf",
    "l2-not-squared",
    "l1-constraint",
    "elastic-net",
    "fused-lasso",
    "trace-norm-vec",
]
ON_VECTORS += [
    f"{kind}group-lasso-{norm}" for kind in ("", "sparse-") for norm in ("l2", "linf")
]
ON_MATRICES = [
    "l1l2",
    "l1linf",
    "l1l2+l1",
    "l1linf+l1",
    "l1linf-row-column",
    "trace-norm",
]
CONVEX = [("Flat", regul) for regul in ON_VECTORS + ON_MATRICES]
CONVEX += [("Tree", regul) for regul in ("tree-l2", "tree-linf", "multi-task-tree")]
CONVEX += [("Graph", regul) for regul in ("graph", "graph-ridge", "multi-task-graph")]
STRUCTURES = {"Flat": (), "Tree": (TREE,), "Graph": (GRAPH,)}


@pytest.mark.parametrize(
    ("kind", "regul"),
    [
        *CONVEX,
        ("Tree", "tree-l0"),
        *(("Flat", r) for r in ("l0", "none", "rank", "rank-vec")),
    ],
)
def test_every_prox(kind, regul):
    with_value = regul != "rank-vec"  # There SPAMS counts rounding errors too.
    assert_same(
        f"proximal{kind}",
        U,
        *STRUCTURES[kind],
        with_value,
        regul=regul,
        size_group=3,
        atol=1e-4,
        **LAMBDAS,
    )


@pytest.mark.parametrize(
    "regul", ["l1", "elastic-net", "group-lasso-linf", "l1l2", "l1-constraint"]
)
@pytest.mark.parametrize(
    "options",
    [{"pos": True}, {"intercept": True}, {"groups": np.arange(12, dtype="i4") % 5 + 1}],
)
def test_the_proxs_options(regul, options):
    # SPAMS clips last, which is not the prox.
    if "pos" in options and "group" in regul:
        expected = real.proximalFlat(F(U.clip(0)), regul=regul, size_group=4, **LAMBDAS)
        assert_allclose(
            ours.proximalFlat(U, regul=regul, size_group=4, pos=True, **LAMBDAS),
            expected,
        )
        return
    assert_same("proximalFlat", U, regul=regul, size_group=5, **LAMBDAS, **options)


def assert_same_fit(kind, Y, X, W0, **options):
    options = {"max_it": 20000, "tol": 1e-9} | options
    (a, mine), (b, theirs) = (
        getattr(m, f"fista{kind}")(Y, X, W0, *STRUCTURES[kind], True, **options)
        for m in (ours, real)
    )
    assert (a.shape, mine.shape) == (b.shape, theirs.shape)
    assert_allclose(a, b, atol=5e-3)
    assert_allclose(mine[0], theirs[0], rtol=1e-5)


@pytest.mark.parametrize(("kind", "regul"), CONVEX)
def test_every_fit(kind, regul):
    assert_same_fit(
        kind,
        Y,
        DESIGN,
        0 * U,
        loss="square",
        regul=regul,
        size_group=3,
        lambda1=4,
        lambda2=2,
        lambda3=1,
    )


@pytest.mark.parametrize("regul", ["l1", "l1l2"])
@pytest.mark.parametrize(
    "options", [{}, {"intercept": True, "ista": True}, {"pos": True}]
)
@pytest.mark.parametrize(
    "loss", ["square-missing", "logistic", "weighted-logistic", "multi-logistic"]
)
def test_every_loss(loss, regul, options):
    targets = {
        "square-missing": np.where(Y > 1.5, np.nan, Y),
        "multi-logistic": 1.0 * Y.argmax(axis=1)[:, None],
    }
    design = (
        sp.csc_matrix(DESIGN) if "ista" in options and loss == "logistic" else DESIGN
    )
    assert_same_fit(
        "Flat",
        F(targets.get(loss, np.sign(Y + 0.5))),
        design,
        U / 10,
        loss=loss,
        regul=regul,
        lambda1=0.04,
        **options,
    )


SIGNALS = real.normalize(
    F(np.abs(D[:, :8]) @ (rng.random((8, 600)) * (rng.random((8, 600)) < 0.3)) + 0.01)
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"posAlpha": True, "posD": True},
        {"modeD": 1, "gamma1": 0.3},
        {"modeD": 3, "gamma1": 0.3},
    ],
)
def test_dictionaries_are_as_good_and_within_the_same_bounds(options):
    def objective(atoms):
        codes = real.lasso(SIGNALS, atoms, lambda1=0.1, pos="posD" in options).toarray()
        return np.sum((SIGNALS - atoms @ codes) ** 2) / 2 + 0.1 * np.abs(codes).sum()

    a, b = (
        m.trainDL(
            SIGNALS, K=8, lambda1=0.1, iter=100, batchsize=100, verbose=False, **options
        )
        for m in (ours, real)
    )
    assert objective(a) <= 1.03 * objective(b)
    gamma = options.get("gamma1", 0)
    assert_allclose(
        (1 - gamma * (options.get("modeD") == 3)) * (a**2).sum(axis=0)
        + gamma * np.abs(a).sum(axis=0),
        1,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("mode", "lambda1"), list(enumerate([1, 0.05, 0.1, 3, 0.05, 0.01]))
)
def test_every_mode_resumes_from_either_packages_model(mode, lambda1):
    options = {
        "lambda1": lambda1,
        "mode": mode,
        "iter": 5,
        "batchsize": 50,
        "verbose": False,
        "return_model": True,
    }
    for first in (real, ours):
        atoms, model = first.trainDL(SIGNALS, K=8, **options)
        atoms, model = ours.trainDL(SIGNALS, D=atoms, model=model, **options)
        assert (atoms.shape, model["A"].shape, model["B"].shape, model["iter"]) == (
            (16, 8),
            (8, 8),
            (16, 8),
            10,
        )


def test_nmf_and_a_time_limit():
    (a, codes) = ours.nmf(SIGNALS, True, K=8, iter=200)
    (b, theirs) = real.nmf(SIGNALS, True, K=8, iter=200)
    assert min(a.min(), codes.min()) >= 0
    assert np.linalg.norm(SIGNALS - a @ codes) <= 1.2 * np.linalg.norm(
        SIGNALS - b @ theirs
    )
    assert ours.trainDL(SIGNALS, K=2, lambda1=0.1, iter=-0.05, verbose=False).shape == (
        16,
        2,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.proximalFlat(U, regul="graph+ridge"), "graph\\+ridge"),
        (lambda: ours.proximalFlat(U, regul="log-dc"), "log-dc"),
        (lambda: ours.proximalFlat(U * np.nan, regul="l1"), "U contains NaN"),
        (lambda: ours.proximalTree(U[:5], TREE, regul="tree-l2"), "beyond the 5"),
        (
            lambda: ours.fistaFlat(Y, DESIGN, U, loss="square", regul="l1", log=True),
            "option log",
        ),
        (
            lambda: ours.fistaFlat(Y, DESIGN, U, loss="poisson", regul="l1"),
            "at least 0",
        ),
        (lambda: ours.fistaFlat(Y, DESIGN, U, loss="logistic", regul="l1"), "-1 and 1"),
        (
            lambda: ours.fistaFlat(Y, DESIGN, U[1:], loss="square", regul="l1"),
            "W0 must have shape",
        ),
        (lambda: ours.trainDL(X, K=3, lambda1=1, whiten=True), "option whiten"),
        (lambda: ours.lasso(X, D), "lambda1"),
    ],
)
def test_what_is_wrong_or_lacking_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_structure_that_is_changed_in_place_is_read_again():
    tree, options = deepcopy(TREE), {"regul": "tree-l2", "lambda1": 0.5}
    for factor in 1, 2, 0.5:
        tree["eta_g"] *= factor
        assert_same("proximalTree", U, tree, **options)
        assert_same("proximalTree", U, TREE, **options)


@pytest.mark.parametrize("regul", ["l1l2", "l1linf+l1", "l1linf-row-column", "rank"])
def test_a_penalty_on_matrices_takes_one_column(regul):
    assert_same("proximalFlat", F(U[:, :1]), regul=regul, **LAMBDAS)


def test_malformed_arguments_are_named():
    for call, message in [
        (lambda: ours.lasso(X, D, lambda1=1, L=None), "L must be"),
        (lambda: ours.lassoMask(X, D, X > 0, lambda1=1, L="3"), "L must be"),
        (lambda: ours.omp(X, D, L=[]), "L must have one entry per signal"),
        (lambda: ours.trainDL(X, K=2, lambda1=1, model={}), "model lacks the key 'A'"),
        (lambda: ours.proximalTree(U, None, regul="tree-l2"), "tree must be a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("spread", [1, 30, 1e9])
@pytest.mark.parametrize("level", [0, 1e-7, 0.3, 2])
@pytest.mark.parametrize("shape", [(200, 6), (6, 200), (40, 1)])
def test_the_trace_norm_of_a_long_matrix_keeps_its_digits(shape, level, spread, order):
    U, s, Vt = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    s = np.geomspace(1, 1 / spread, len(s))
    M = np.array(U * s @ Vt, order=order)
    found = ours.proximalFlat(M, regul="trace-norm", lambda1=level)
    assert found.flags.f_contiguous
    np.testing.assert_allclose(found, U * np.maximum(s - level, 0) @ Vt, 0, 1e-13)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_rows_are_shrunk_in_any_unit(unit):
    U = np.asfortranarray([[3, 4], [0, 0], [0.3, -0.4]])
    found = ours.proximalFlat(unit * U, regul="l1l2", lambda1=unit)
    np.testing.assert_allclose(found / unit, [[2.4, 3.2], [0, 0], [0, 0]])


@pytest.mark.parametrize("regul", ["l1", "l1l2", "trace-norm"])
def test_a_prox_of_many_columns_refuses_nan(regul):
    U = np.ones((40, 3), order="F")
    U[7, 1] = np.nan
    with pytest.raises(ValueError, match="U contains NaN"):
        ours.proximalFlat(U, regul=regul)


def test_a_remembered_penalty_does_not_pass_an_equal_value_of_the_wrong_type():
    ours.proximalFlat(np.ones(4), regul="group-lasso-l2", size_group=2)
    with pytest.raises(ValueError, match="size_group"):
        ours.proximalFlat(np.ones(4), regul="group-lasso-l2", size_group=2.0)
