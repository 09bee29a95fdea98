"""LIBLINEAR's Python interface: its objectives, its files and its idioms."""

import ctypes
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from ksparse.compat import liblinearutil as ours

real = pytest.importorskip("liblinear.liblinearutil")
rng = np.random.default_rng(0)
X = sp.csr_matrix(rng.normal(size=(120, 8)) * (rng.random((120, 8)) < 0.7))
WIDE = sp.random(120, 300, 0.05, "csr", random_state=0)
REAL = X @ rng.normal(size=8) + 0.5 * rng.normal(size=120) + 0.5
TWO, THREE = (
    np.where(REAL > 0, 7, 3),
    np.array([5, -2, 9])[np.digitize(REAL, [-0.5, 1.5])],
)
SOLVERS = [int(each) for each in ours.solver_names]


def labels_for(solver, many):
    return REAL if 10 < solver < 20 else THREE if many else TWO


def weights(model):
    n_scores = (
        model.nr_class if model.nr_class > 2 or model.param.solver_type == 4 else 1
    )
    size = (model.nr_feature + (model.bias >= 0)) * n_scores
    return np.reshape(model.w[:size], (-1, n_scores))


def objective(model, data, y):
    """Of the solvers 3, 5 and 13, with the next test's flags."""
    solver, W = model.param.solver_type, weights(model)
    Z = data @ W[:-1] + 2 * W[-1]
    if solver == 13:
        return (W**2).sum() / 2 + 0.7 * np.maximum(abs(Z[:, 0] - y) - 0.2, 0).sum()
    own = y[:, None] == model.get_labels()[: Z.shape[1]]
    costs = 0.7 * np.where((y == y[0])[:, None] & (own | (model.nr_class == 2)), 3, 1)
    hinges = np.maximum(1 - np.where(own, Z, -Z), 0)
    if solver == 5:
        return abs(W).sum() + (costs * hinges**2).sum()
    return (W**2).sum() / 2 + (costs * hinges).sum()


@pytest.mark.parametrize("data", [X, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_reaches_liblinears_solution(solver, many, data):
    y = labels_for(solver, many)
    flags = f"-q -s {solver} -c 0.7 -e 1e-7 -p 0.2"
    flags += (
        " -n 0.31"
        if solver == 21
        else f" -B 2 -w{int(y[0])} 3"
        if solver < 8
        else " -B 2"
    )
    data = abs(data) if solver == 21 else data
    mine, theirs = (module.train(y, data, flags) for module in (ours, real))
    assert (mine.nr_class, mine.nr_feature) == (theirs.nr_class, theirs.nr_feature)
    assert solver > 8 or mine.get_labels() == theirs.get_labels()
    # These crawl in LIBLINEAR, which stops at its limit on the passes.
    slack = 1 if solver in (3, 13) or (solver == 5 and data is WIDE) else 2e-3
    pairs = (ours, mine), (real, theirs)
    assert_allclose(
        *(m.predict(y, data, model, "-q")[2] for m, model in pairs), atol=slack
    )
    if slack > 0.01:
        assert objective(mine, data, y) <= objective(theirs, data, y) + 1e-5


@pytest.mark.parametrize("data", [X, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "flags", ["0", "1", "3", "4", "7", "11", "12", "13", "0 -B 1 -R", "2 -B 1 -R"]
)
def test_a_tiny_cost_still_gives_the_direction(flags, data):
    y = labels_for(int(flags.split()[0]), False)
    mine = weights(ours.train(y, data, f"-q -c 1e-7 -s {flags}"))[: data.shape[1]]
    theirs = weights(real.train(y, data, f"-q -c 1e-7 -e 1e-6 -s {flags}"))[
        : data.shape[1]
    ]
    assert np.linalg.norm(mine - theirs) < 0.1 * np.linalg.norm(theirs)


@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-3, 1, 30, 1e4]),
    st.sampled_from([0.01, 1, 100]),
)
def test_wide_logistic_regression_is_stationary(seed, scale, C):
    Z = scale * sp.random(30, 150, 0.1, "csr", random_state=seed)
    y = np.resize([1, -1, -1], 30)
    w = weights(ours.train(y, Z, f"-q -s 7 -c {C} -e 1e-8"))[:, 0]
    assert_allclose(w, C * (y * expit(-y * (Z @ w))) @ Z, atol=0.01 * np.linalg.norm(w))


@pytest.mark.parametrize("solver", [0, 2, 5, 6, 11])
def test_a_free_bias(solver):
    flags, y = f"-q -s {solver} -c 0.05 -B 1 -R -e 1e-7", labels_for(solver, True)
    assert_allclose(*(weights(m.train(y, X, flags)) for m in (ours, real)), atol=2e-3)


@given(
    st.integers(0, 10**6),
    st.floats(0.01, 1),
    st.sampled_from([1e-3, 1, 1e4]),
    st.booleans(),
)
def test_one_class_is_optimal(seed, nu, scale, sparse):
    rng = np.random.default_rng(seed)
    Z = scale * rng.integers(-1, 3, (rng.integers(1, 40), rng.integers(1, 5))).astype(
        float
    )
    flags = f"-q -s 21 -n {nu!r} -e {1e-9 * scale**2}"
    w, offset = ours.train(
        np.ones(len(Z)), sp.csr_matrix(Z) if sparse else Z, flags
    ).get_decfun()
    cp = pytest.importorskip("cvxpy")
    v, rho, unit = cp.Variable(Z.shape[1]), cp.Variable(), Z / scale
    objective = (
        cp.sum_squares(v) / 2 - nu * len(Z) * rho + cp.sum(cp.pos(rho - unit @ v))
    )
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    v.value, rho.value = np.divide(w, scale), -offset / scale**2
    assert objective.value == pytest.approx(best, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("bias", [-1, 0, 1.5])
@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("solver", SOLVERS)
def test_model_files_pass_both_ways(solver, many, bias, tmp_path):
    y, path = labels_for(solver, many), str(tmp_path / "model")
    flags = f"-q -s {solver} -B {-1 if solver == 21 else bias}"
    for writer, reader in ((ours, real), (real, ours)):
        writer.save_model(path, written := writer.train(y, X, flags))
        read = reader.load_model(path)
        for rows in (X, X[:, :5], sp.hstack([X, X], "csr")):
            for options in ["-q", "-q -b 1"][: 1 + read.is_probability_model()]:
                expected = writer.predict(y, rows, written, options)
                for a, b in zip(
                    reader.predict(y, rows, read, options), expected, strict=True
                ):
                    assert_allclose(a, b, atol=1e-12)
        for k in (0, 1, 5):
            assert read.get_decfun(k)[0] == written.get_decfun(k)[0]
            assert read.get_decfun_bias(k) == written.get_decfun_bias(k) or solver == 21
            for j in (0, 3, 99):
                assert read.get_decfun_coef(j, k) == written.get_decfun_coef(j, k)


def test_every_form_of_rows_gives_one_model():
    dense = X.toarray()
    dicts = [{j + 1: v for j, v in enumerate(row) if v} for row in dense.tolist()]
    expected = weights(ours.train(TWO, X, "-q -e 1e-8"))
    for rows in (dense, dense.tolist(), dicts, sp.csc_array(X)):
        model = pickle.loads(pickle.dumps(ours.train(TWO.tolist(), rows, "-q -e 1e-8")))
        assert_allclose(weights(model), expected, atol=1e-6)


@pytest.mark.parametrize("solver", [0, 3, 4, 11, 21])
def test_leaving_one_out_gives_their_score(solver, capfd):
    y = np.ones(40) if solver == 21 else labels_for(solver, True)[:40]
    flags = f"-q -s {solver} -v 40 -e 1e-7 -c 0.1"
    mine, theirs = (module.train(y, abs(X[:40]), flags) for module in (ours, real))
    assert mine == pytest.approx(theirs, rel=1e-4)
    assert capfd.readouterr().out.count("Cross Validation") == 2 + 2 * (solver == 11)


@pytest.mark.parametrize("flags", ["-C", "-C -s 0 -c 0.01", "-C -s 11 -p 0.5 -c 0.01"])
def test_the_search_finds_their_best(flags):
    y = (REAL if "11" in flags else THREE)[:25]
    mine, theirs = (
        m.train(y, X[:25], f"-q -v 25 -e 1e-6 {flags}") for m in (ours, real)
    )
    start = 1 if "11" in flags else 0  # That error is flat over the largest Cs.
    assert mine[start:] == pytest.approx(theirs[start:], rel=5e-3)


def test_the_low_level_calls(capfd):
    calls, said = ours.liblinear, []
    prob, param = ours.problem(TWO, X, bias=1), ours.parameter()
    param.solver_type, param.C = 0, 4
    other = prob.copy()
    other.y = (ctypes.c_double * prob.l)(*(10 - TWO))
    calls.set_print_string_function(said.append)
    try:
        model, flipped = (
            ours.toPyModel(calls.train(each, param)) for each in (prob, other)
        )
        best = [ctypes.c_double() for _ in range(3)]
        calls.find_parameters(
            prob, param, 3, -1, -1, best[0], *map(ctypes.byref, best[1:])
        )
    finally:
        calls.set_print_string_function(None)
    assert b"Objective value" in said[0]
    assert not capfd.readouterr().out
    assert (best[1].value, prob.n) == (-1, 9)
    assert 0.8 < best[2].value <= 1
    assert (str(prob.x[0][-2]), prob.x[0][-1].index) == ("9:1", -1)
    nodes, out = (
        ours.gen_feature_nodearray(X[0].toarray()[0])[0],
        (ctypes.c_double * 120)(),
    )
    labels, _, values = ours.predict([], X[:1], model, "-q -b 1")
    assert (
        calls.predict_probability(model, nodes, out)
        == labels[0]
        == 10 - calls.predict(flipped, nodes)
    )
    assert_allclose(out[:2], values[0])
    calls.cross_validation(prob, param, 4, out)
    assert np.mean(out[:] == TWO) > 0.8
    assert calls.check_parameter(prob, param) is None
    param.C = 0
    assert b"-c must" in calls.check_parameter(prob, param)


def test_one_class_in_the_labels_gives_a_constant_model(tmp_path):
    with pytest.warns(UserWarning, match="only one class"):
        ours.save_model(
            path := str(tmp_path / "m"), ours.train([4] * 120, X, "-q -s 0 -B 1")
        )
    for module in (ours, real):
        assert module.predict([], X[:2], module.load_model(path), "-q -b 1")[::2] == (
            [4, 4],
            [[1], [1]],
        )


@pytest.mark.parametrize(
    ("y", "x", "flags", "message"),
    [
        (TWO, X, "-s 8", "-s needs one of"),
        (TWO, X, "-R", "-R needs -B 1"),
        (TWO, X, "-s 3 -C", "-C needs"),
        (TWO, X, "-s 21 -B 1", "leave out -B"),
        (TWO, X, "-s 21 -n 2", "-n must"),
        (TWO, X, "-v 1", "at least 2 folds"),
        (TWO, X, "-w7 -1", "-w must"),
        (REAL, X, "", "For regression use -s 11"),
        ([1, 2], [{0: 1}, {1: 1}], "", "indices start at 1"),
        ([1, 2], [[np.nan], [1]], "", "NaN"),
    ],
)
def test_what_is_wrong_is_named(y, x, flags, message):
    with pytest.raises(ValueError, match=message):
        ours.train(y, x, flags)


def test_a_file_cut_anywhere_is_refused(tmp_path, capfd):
    ours.save_model(path := tmp_path / "m", ours.train(THREE, X[:, :2], "-q"))
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert ours.load_model(path) is None
    assert capfd.readouterr().out.count("can't open") == len(whole)
    path.write_text(whole.decode().replace("\n", "\r\n"), "utf-16")
    assert ours.load_model(path).get_labels() == list(dict.fromkeys(THREE))
