"""Simplex codes, archetypes, shared atoms and projections, against SPAMS and from scratch."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from spams_peer import NO_STOP, assert_same, graph_of, random_tree, real, tree_of

from ksparse import ConvergenceWarning
from ksparse.compat import spams as ours

F, rng = np.asfortranarray, np.random.default_rng(0)
X, D = F(rng.normal(size=(8, 200))), real.normalize(F(rng.normal(size=(8, 16))))
GROUPS = np.int32([0, 1, 4, 30])  # The last is large enough for stand-ins.
MASK = F(rng.random(X.shape) < 0.8)
SEEDS = st.integers(0, 10**6)


def spans(n=X.shape[1]):
    return map(slice, GROUPS, [*GROUPS[1:], n])


@pytest.mark.parametrize("L", [2, 6, 8])
def test_L_caps_the_atoms_of_a_code(L):
    assert_same("lasso", X, D, L=L, lambda1=0.0, atol=1e-4)
    assert_same(
        "lassoWeighted", X, D, F(np.ones((16, 200))), L=L, lambda1=0.0, atol=1e-4
    )
    codes, path = ours.lasso(X, D, L=L, lambda1=0.0, return_reg_path=True)
    assert set(codes.getnnz(axis=0)) == {L}
    assert_allclose(path[:, path.any(axis=0)][:, -1], codes.toarray()[:, 0], atol=1e-9)
    masked = ours.lassoMask(X, D, MASK, L=L, lambda1=0.0)
    assert (masked.getnnz(axis=0) == np.minimum(L, MASK.sum(axis=0))).all()


@pytest.mark.parametrize("mode", [1, 2])
def test_cd(mode):
    start = sp.csc_matrix((16, 200))
    assert_same("cd", X, D, start, 0.5, mode, 10_000, 1e-13, atol=1e-4)


@pytest.mark.parametrize("options", [{"L": 3}, {"eps": 2.0}, {"lambda1": 0.3}])
def test_a_mask_drops_rows(options):
    codes, path = ours.ompMask(
        np.where(MASK, X, np.nan), D, MASK, return_reg_path=True, **options
    )
    assert_allclose(path[:, codes.indptr[1] - 1], codes.toarray()[:, 0], atol=1e-10)
    for i, seen in enumerate(MASK.T[:20]):
        own = NO_STOP | options
        own["eps"] *= seen.mean()
        theirs = real.omp(F(X[seen, i : i + 1]), real.normalize(F(D[seen])), **own)
        expected = theirs.toarray()[:, 0] / np.linalg.norm(D[seen], axis=0)
        if theirs.nnz < seen.sum():  # Any last atom fits exactly.
            assert_allclose(codes.toarray()[:, i], expected, atol=1e-8)
    assert_same("ompMask", X, D, F(np.ones(X.shape, bool)), **options)


def assert_nearest_on_simplex(X, Z, A):
    A = A.toarray()
    assert A.min() >= 0
    assert_allclose(A.sum(axis=0), 1)
    centred = Z - Z.mean(axis=1, keepdims=True)
    pulls = centred.T @ (X - Z @ A)
    gaps = pulls.max(axis=0) - (A * pulls).sum(axis=0)
    size = np.abs(centred).max() * (np.abs(centred).max() + np.abs(X - Z @ A).max())
    assert gaps.max() <= 1e-7 * size


def test_simplex_codes():
    assert_same("decompSimplex", F(3 * X), D)


@given(SEEDS, st.integers(1, 12), st.integers(1, 60), st.sampled_from([1e-60, 1, 1e60]))
def test_simplex_codes_are_optimal_among_ties_and_far_from_the_origin(
    seed, m, k, scale
):
    rng = np.random.default_rng(seed)
    Z = rng.integers(-2, 3, (m, k)) * 10.0 ** rng.integers(-3, 1, (m, 1))
    X = np.c_[rng.normal(size=(m, 10)), Z @ rng.dirichlet(np.ones(k), 10).T, Z]
    X, Z = (scale * (each + 1000) for each in (X, Z))
    assert_nearest_on_simplex(X, Z, ours.decompSimplex(X, Z))


def mixtures():
    rng = np.random.default_rng(1)
    corners = rng.normal(size=(6, 4))
    return F(corners @ np.c_[np.eye(4), rng.dirichlet(np.ones(4), 300).T]), corners


@pytest.mark.parametrize("robust", [False, True])
def test_archetypes_are_stationary_and_as_good_as_theirs(robust):
    options = {"p": 3, "returnAB": True, "robust": robust, "stepsAS": 300}
    data = F(mixtures()[0] + 0.1 * np.random.default_rng(0).normal(size=(6, 304)))
    Z, A, B = ours.archetypalAnalysis(data, **options)
    theirs = real.archetypalAnalysis(data, Z0=Z, **options)
    for a, b in zip((Z, A, B), theirs, strict=True):
        assert (type(a), a.shape) == (type(b), b.shape)
    assert_allclose(Z, theirs[0], atol=2e-3)
    assert_allclose(Z, data @ B)
    assert B.min() >= 0
    assert_allclose(B.sum(axis=0), 1)
    assert_nearest_on_simplex(data, Z, A)
    R = data - Z @ A
    pulls = data.T @ ((R / np.linalg.norm(R, axis=0) if robust else R) @ A.T)
    assert (pulls.max(axis=0) - (B.toarray() * pulls).sum(axis=0)).max() < 1e-2


def test_archetypes_find_the_corners_of_exact_mixtures():
    data, corners = mixtures()
    Z = ours.archetypalAnalysis(data, p=4, stepsAS=200)
    assert (
        np.linalg.norm(Z[:, :, None] - corners[:, None], axis=0).min(axis=0).max()
        < 1e-3
    )


@pytest.mark.parametrize("data", [np.ones((3, 5)), X[:, :1], X[:, :3], X[:1]])
def test_more_archetypes_than_corners_fit_exactly(data):
    Z, A, _ = ours.archetypalAnalysis(data, p=5, returnAB=True)
    assert_allclose(Z @ A, data, atol=1e-5)


@pytest.mark.parametrize("options", [{"L": 4}, {"L": 7, "eps": 3.0}])
def test_somp(options):
    assert_same("somp", X, D, GROUPS, **options)


@given(SEEDS, st.booleans())
def test_somp_takes_the_best_atom_at_each_step(seed, nearly_dependent):
    rng = np.random.default_rng(seed)
    atoms, signals = (
        rng.normal(size=(6, 9)) * rng.uniform(0.1, 10, 9),
        rng.normal(size=(6, 160)),
    )
    if nearly_dependent:
        atoms = atoms[:, :1] + 1e-5 * atoms
    codes = ours.somp(signals, atoms, GROUPS, L=3).toarray()
    for span in spans(160):

        def fit(support, Y=signals[:, span]):
            return np.linalg.lstsq(atoms[:, support], Y, rcond=None)[:2]

        chosen = []
        for _ in range(3):
            rest = set(range(9)) - set(chosen)
            chosen.append(min(rest, key=lambda j: fit([*chosen, j])[1].sum()))
        assert set(codes[:, span].nonzero()[0]) == set(chosen)
        assert_allclose(codes[chosen, span], fit(chosen)[0], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("mode", [1, 2])
def test_l1L2BCD(mode):
    start = F(np.zeros((16, 200)))
    assert_same("l1L2BCD", X, D, start, GROUPS, 0.5, mode, 20_000, 1e-11, atol=1e-3)
    assert not start.any()
    codes = ours.l1L2BCD(X, D, start, GROUPS, 0.5, mode, 20_000, 1e-11)
    for span in spans():
        A, R = codes[:, span], (X - D @ codes)[:, span]
        pulls, used, n = np.linalg.norm(D.T @ R, axis=1), A.any(axis=1), A.shape[1]
        assert_allclose(pulls[used], pulls.max(), rtol=1e-4)
        found = (R**2).sum() / n if mode == 1 else 2 * pulls.max() / n**0.5
        assert found == pytest.approx(0.5, rel=1e-4)
    with pytest.warns(ConvergenceWarning, match="itermax"):
        ours.l1L2BCD(X, D, start, GROUPS, 0.5, mode, itermax=1)


@pytest.mark.parametrize("groups", [[1, 5], [0, 5, 5], [0, 200], [0.0, 2.5], []])
def test_groups_must_rise_from_zero(groups):
    with pytest.raises(ValueError, match="list_groups must"):
        ours.somp(X, D, groups, L=2)


WEIGHTS = {"thrs": 0.7, "lambda1": 0.3, "lambda2": 0.2, "lambda3": 0.4}


@pytest.mark.parametrize("mode", range(1, 6))
@pytest.mark.parametrize("pos", [False, True])
def test_sparseProject(mode, pos):
    assert_same(
        "sparseProject", X, mode=mode, pos=pos and mode not in (2, 5), **WEIGHTS
    )


@pytest.mark.parametrize("mode", [2, 6])
def test_the_projections_that_spams_misses(mode):
    cp = pytest.importorskip("cvxpy")
    V = ours.sparseProject(X, mode=mode, pos=mode == 2, **WEIGHTS)
    for i in (0, 13):
        v = cp.Variable(8, nonneg=mode == 2)
        rest = cp.sum_squares(v) if mode == 2 else 0.2 * (cp.tv(v) + cp.sum_squares(v))
        bound = 0.3 * cp.norm1(v) + rest <= 0.7
        cp.Problem(cp.Minimize(cp.sum_squares(v - X[:, i])), [bound]).solve()
        assert_allclose(V[:, i], v.value, atol=1e-4)


TREE = tree_of(random_tree(rng, 6), np.ones(6), np.ones(6, int))
GRAPH = graph_of([[0, 1, 2], [2, 3], [3, 4, 5]], np.ones(3), 6)


@pytest.mark.parametrize(
    "penalty",
    [
        {"regul": "l1"},
        {"regul": "tree-l2", "tree": TREE},
        {"regul": "graph", "graph": GRAPH},
    ],
    ids=["l1", "tree", "graph"],
)
def test_structTrainDL_is_as_good_as_theirs(penalty):
    options = {"K": 6, "lambda1": 0.2, "iter": 60, "batchsize": 200, "verbose": False}
    kind = next((key for key in penalty if key != "regul"), "flat")

    def objective(module):
        atoms = module.structTrainDL(X, **options, **penalty)
        assert np.linalg.norm(atoms, axis=0).max() < 1 + 1e-9
        fit = getattr(real, f"fista{kind.title()}")
        start = F(np.zeros((6, 200)))
        return fit(
            X,
            atoms,
            start,
            return_optim_info=True,
            loss="square",
            lambda1=0.2,
            **penalty,
        )[1][0].sum()

    assert objective(ours) < 1.02 * objective(real)


def test_nnsc_and_trainDL_Memory_are_as_good_as_theirs():
    data, options = F(abs(X)), {"K": 6, "lambda1": 0.2, "iter": 100, "batchsize": 100}

    def objective(atoms, codes):
        return ((data - atoms @ codes) ** 2).sum() / 2 + 0.2 * abs(codes).sum()

    U, V = ours.nnsc(data, True, **options)
    assert U.min() >= 0
    assert V.min() >= 0
    other = real.nnsc(data, **options)
    codes = real.lasso(data, other, lambda1=0.2, pos=True)
    assert objective(U, V) < 1.02 * objective(other, codes)
    both = (module.trainDL_Memory(data, **options) for module in (ours, real))
    mine, theirs = (
        objective(each, real.lasso(data, each, lambda1=0.2)) for each in both
    )
    assert mine < 1.02 * theirs


EXACT = {"lambda1": 0.02, "tol": 1e-10, "max_it": 20_000}
DESIGN, ZEROS = F(X.T[:60, :6]), F(np.zeros((6, 1)))


def test_the_poisson_loss():
    counts = F(np.random.default_rng(0).poisson(abs(DESIGN[:, :1]) * 3).astype(float))
    options = EXACT | {"loss": "poisson", "regul": "l1", "delta": 0.5}
    W, info = ours.fistaFlat(counts, abs(DESIGN), ZEROS, True, pos=True, **options)
    mean = abs(DESIGN) @ W + 0.5
    slopes = abs(DESIGN).T @ (1 - counts / mean) + 0.02
    assert 0 < np.count_nonzero(W) < 6
    assert_allclose(np.minimum(slopes, W), 0, atol=1e-3)
    theirs = real.fistaFlat(
        counts,
        abs(DESIGN),
        ZEROS,
        True,
        pos=True,
        ista=True,
        linesearch_mode=2,
        **options,
    )
    assert info[0] == pytest.approx(theirs[1][0], rel=1e-6)
    with pytest.raises(ValueError, match="pos=True"):
        ours.fistaFlat(0 * counts, DESIGN + 3, ZEROS, **options | {"tol": 1e-4})


def test_labels_of_zero_and_one_and_other_algorithms_change_nothing():
    labels, options = F(X.T[:60, 7:] > 0), EXACT | {"loss": "logistic", "regul": "l1"}
    expected = real.fistaFlat(2.0 * labels - 1, DESIGN, ZEROS, **options)
    for hint in ("admm", "lin_admm", "subgrad"):
        found = ours.fistaFlat(labels, DESIGN, ZEROS, **options, **{hint: True})
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "structure", "regul"),
    [("Tree", [TREE], "tree-l2"), ("Graph", [GRAPH], "graph"), ("Flat", [], "linf")],
)
def test_softmax_takes_a_penalty_on_each_column(name, structure, regul):
    classes, start = F(1.0 * X.T[:60, :3].argmax(axis=1)[:, None]), F(np.zeros((6, 3)))
    arguments = classes, DESIGN, start, *structure, True
    mine, theirs = (
        getattr(module, f"fista{name}")(
            *arguments, loss="multi-logistic", regul=regul, **EXACT
        )[1]
        for module in (ours, real)
    )
    assert 0.999 * theirs[0] < mine[0] < (1 + 1e-8) * theirs[0]
    assert mine[2] < 1e-9


def test_a_structure_may_hold_the_intercept():
    assert_same("proximalTree", F(X[:6]), TREE, regul="tree-linf", intercept=True)
    outside = graph_of([[0, 1, 2], [2, 3, 4]], np.ones(2), 6)
    assert_same("proximalGraph", F(X[:6]), outside, regul="graph", intercept=True)


def test_no_signals_give_no_codes():
    none, weights = X[:, :0], np.ones((16, 0))
    for codes in (
        ours.lasso(none, D, lambda1=1),
        ours.lassoWeighted(none, D, weights, lambda1=1),
        ours.lassoMask(none, D, none > 0, lambda1=1),
        ours.omp(none, D, L=2),
        ours.ompMask(none, D, none > 0, L=2),
        ours.decompSimplex(none, D),
        ours.proximalFlat(weights, regul="l1"),
        ours.fistaFlat(none, D, weights, loss="square", regul="l1"),
    ):
        assert codes.shape == (16, 0)
