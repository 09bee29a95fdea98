"""What was released keeps working: the public names, and the stored models.

`python tests/test_promises.py` records what is new. It never rewrites a fixture.
"""

import inspect
import json
import pickle
import re
import zipfile
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimators import CLASSES, fit, fitted, make, output, table
from numpy.testing import assert_allclose
from sklearn.base import clone

import ksparse
from ksparse import kernels, losses, penalties
from ksparse._core.encoding import learn_encoding
from ksparse._core.migrations import steps_since
from ksparse._core.stored import FORMAT_VERSION, PUBLIC_NAMES
from ksparse.io.libsvm import from_file, to_file
from ksparse.models.kernel_learning import bases
from ksparse.models.tables.families import fit_family
from ksparse.models.tables.problem import TableProblem

FIXTURES = Path(__file__).parent / "fixtures"
X, Y = table(), np.arange(40) % 2
WORDS = [format(k * k, "b") for k in range(40)]
DNA = [word.replace("0", "A").replace("1", "C") for word in WORDS]
ALIGNED = [word.zfill(11) for word in WORDS]
SETS = [X[k : k + 3, :2] for k in range(37)] + [X[:1, :2]] * 3


def signature(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ""
    return str(
        inspect.Signature(
            [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        )
    )


def public_lines(module):
    for name in module.__all__:
        value, title = getattr(module, name), f"{module.__name__}.{name}"
        if isinstance(value, ModuleType):
            yield from public_lines(value)
            continue
        plain = (
            not inspect.isclass(value)
            or issubclass(value, Exception | int)
            or value.__module__ == "ctypes"
        )
        yield title + (
            signature(value) if inspect.isfunction(value) or not plain else ""
        )
        for member, content in () if plain else inspect.getmembers(value):
            if member[0] != "_" and (
                inspect.isfunction(content) or isinstance(content, property)
            ):
                shared = member in (
                    "get_params",
                    "set_params",
                    "get_metadata_routing",
                ) or member.endswith("_request")
                yield from (
                    []
                    if shared
                    else [
                        f"{title}.{member}{signature(content) if callable(content) else ''}"
                    ]
                )


def with_keywords_in_any_order(line):
    positional, _, keywords = line.removesuffix(")").partition("*, ")
    return positional, sorted(keywords.split(", "))


def test_the_public_names_and_signatures_are_those_on_record():
    found = sorted(public_lines(ksparse))
    recorded = (FIXTURES / "public_names.txt").read_text().splitlines()
    assert [*map(with_keywords_in_any_order, found)] == [
        *map(with_keywords_in_any_order, recorded)
    ]


def graphs():
    return [
        kernels.Graph(1 - np.eye(2 + k % 4), labels=np.arange(2 + k % 4) % (1 + k % 3))
        for k in range(40)
    ]


def bonded():
    """Wheels of several sizes, so that some nodes have many neighbours."""
    sizes = (np.arange(3 + k % 7) for k in range(40))
    edges = ((r, (abs(r[:, None] - r) == 1) | (np.outer(r, r) == 0)) for r in sizes)
    return [
        kernels.Graph(A, np.where(r % 3, "C", "N"), edge_labels=np.outer(r, r) % 2)
        for r, A in edges
    ]


def on(kernel, data):
    return lambda: ksparse.SVC(kernel=kernel).fit(
        data(), Y
    ), lambda model: model.decision_function(data())


def penalised(loss, penalty):
    return lambda: ksparse.PenalizedClassifier(loss, penalty).fit(
        X, Y
    ), lambda model: np.r_[model.decision_function(X), model.penalty.value(X[0])]


def regularised(penalty, loss="square"):
    """A fit of two targets, and the penalty's own prox."""
    return lambda: ksparse.PenalizedRegressor(loss, penalty, 0.01).fit(
        X, np.c_[Y, X[:, 0]]
    ), lambda model: np.r_[model.predict(X), model.penalty.prox(X[:4, :2], 0.1)]


def hierarchical(basis):
    return lambda: ksparse.HKLRegressor(basis, alpha=0.01).fit(
        X, np.sin(3 * X[:, 0]) + X[:, 1]
    ), lambda model: model.predict(X)


def from_a_libsvm_file():
    return from_file(to_file(ksparse.SVR().fit(sp.csr_matrix(X), Y)))


def from_the_shell(family):
    def build():
        y = np.arange(40) % 3 + X[:, 0]
        return fit_family(
            family, TableProblem(*learn_encoding(TABLE), [*"uvw"], y, "y", False)
        )

    return build, lambda model: model.predict(pd.DataFrame(TABLE, columns=[*"uvw"]))


HKL_BASES = ["gaussian-eigen", "hermite", "gauss-hermite", "anova", "spline"]
TABLE = np.array(
    [[row[0], "abc"[k % 3], row[1] or None] for k, row in enumerate(X.tolist())], object
)
PLACED_WORDS = [np.c_[points, np.arange(len(points)) % 2] for points in SETS]
svmutil, liblinearutil = ksparse.compat.svmutil, ksparse.compat.liblinearutil
CASES = {
    name: (lambda name=name: fitted(name), lambda model: output(model, X))
    for name in CLASSES
} | {
    "SVMPath": (
        lambda: ksparse.svm_path(X, Y),
        lambda path: path.decision_function(X)[::20],
    ),
    "AsymmetryPath": (
        lambda: ksparse.asymmetry_path(X, Y),
        lambda path: path.at(0.6).decision_function(X),
    ),
    "svm_model": (
        lambda: svmutil.svm_train(Y, X, "-q -b 1"),
        lambda model: svmutil.svm_predict([], X, model, "-q -b 1")[2],
    ),
    "linear_model": (
        lambda: liblinearutil.train(np.arange(40) % 3, X, "-q -s 0 -B 1"),
        lambda model: liblinearutil.predict([], X, model, "-q -b 1")[2],
    ),
    "linear_problem": (
        lambda: liblinearutil.problem(Y, X),
        lambda problem: liblinearutil.train(problem, "-q -e 1e-9").w,
    ),
    "table-by-features": from_the_shell("svm"),
    "table-as-it-is": from_the_shell("hkl"),
    "sparsified": (
        lambda: ksparse.LogisticRegression("l1", C=30).fit(X, Y).sparsify(),
        lambda model: model.predict_proba(X),
    ),
    "on-vectors": on(
        2 * kernels.ChiSquare()
        + kernels.ANOVA().on([0, 1]) * kernels.Polynomial().normalized()
        + kernels.Intersection(),
        lambda: X,
    ),
    "on-strings": on(
        kernels.Spectrum(2) + kernels.Mismatch(3) + kernels.Subsequence(2),
        lambda: WORDS,
    ),
    "on-sets": on(kernels.PyramidMatch(), lambda: SETS),
    "on-graphs": on(kernels.Walk(2) + kernels.TreeWalk(2), graphs),
    "on-sequences": on(
        kernels.GappedKmer(4, 2) + kernels.WeightedDegree(3, shifts=1), lambda: ALIGNED
    ),
    "on-edge-labels": on(
        kernels.WeisfeilerLehman(2, True)
        + kernels.ShortestPath()
        + kernels.Walk(2, edge_labels=True),
        bonded,
    ),
    "with-columns": (
        lambda: kernels.Spectrum(3).fit(WORDS[:5]),
        lambda kernel: kernel.features(WORDS).toarray(),
    ),
    "hkl-substrings": (
        lambda: ksparse.HKLClassifier("substrings", 4, 0.03).fit(WORDS, Y),
        lambda model: model.decision_function(WORDS + ["012"]),
    ),
    "hkl-both-strands": (
        lambda: ksparse.HKLClassifier(
            "substrings", 4, 0.03, reverse_complement=True
        ).fit(DNA, Y),
        lambda model: model.decision_function(DNA + ["GGTTGT"]),
    ),
    "hkl-subtrees": (
        lambda: ksparse.HKLRegressor("subtrees").fit(bonded(), np.arange(40) % 7),
        lambda model: model.predict(bonded()),
    ),
    "with-dag": penalised(losses.Hinge(), penalties.DAG([(0, 1)])),
    "with-groups": penalised(losses.Huber(), penalties.SparseGroup(2)),
    "svm_problem": (
        lambda: svmutil.svm_problem(Y, X),
        lambda problem: svmutil.svm_train(problem, "-q").get_sv_coef(),
    ),
    "on-centres": (
        lambda: ksparse.SVC(rank=6, probability=True).fit(X, np.arange(len(X)) % 3),
        lambda model: model.predict_proba(X),
    ),
    "any-width": (from_a_libsvm_file, lambda model: model.predict(X[:, :3])),
    "on-distances": on(kernels.Matern() + kernels.Laplacian(), lambda: X),
    "learned-on-a-table": (
        lambda: ksparse.LearnedKernelRegressor("full").fit(
            TABLE, np.arange(40) % 3 + X[:, 0]
        ),
        lambda model: model.predict_interval(TABLE),
    ),
    "hkl-on-a-table": (
        lambda: ksparse.HKLRegressor("local", loss="poisson").fit(
            TABLE, np.arange(40) % 3 + X[:, 0]
        ),
        lambda model: np.c_[model.predict(TABLE), model.contributions(TABLE)],
    ),
    "hkl-softmax": (
        lambda: ksparse.HKLClassifier(loss="softmax").fit(X, np.arange(40) % 3),
        lambda model: model.predict_proba(X),
    ),
    "on-sigmoid": on(kernels.Sigmoid(0.1), lambda: X),
    "on-placed-words": on(kernels.SpatialPyramid(), lambda: PLACED_WORDS),
    "with-a-kernel": (
        lambda: ksparse.PenalizedRegressor(penalty="l2", kernel="rbf").fit(X, Y),
        lambda model: model.predict(X),
    ),
    "with-logistic": penalised(losses.Logistic(), penalties.L1([1, 2, 0, 1])),
    "with-squared-hinge": penalised(losses.SquaredHinge(), penalties.L2()),
    "with-tube": regularised(penalties.ElasticNet(0.3), losses.EpsilonInsensitive(0.2)),
    "with-square": regularised(penalties.Group(2), losses.Square()),
    "with-counts": regularised(penalties.L2([1, 2, 0, 1]), losses.Poisson()),
    "with-amounts": regularised(penalties.L1(), losses.Tweedie(1.3)),
    "with-quantile": regularised(penalties.L1(), losses.Quantile(0.3)),
    "survival-curves": (
        lambda: ksparse.CoxRegressor().fit(X, np.c_[X[:, 0], Y], strata=X[:, 1] > 0),
        lambda model: model.predict_survival(X, strata=X[:, 1] > 0),
    ),
    "with-l0": regularised(penalties.L0()),
    "with-ball": regularised(penalties.L1Ball(0.5)),
    "with-latent-groups": regularised(penalties.LatentGroup([[0, 1, 2], [2, 3]])),
    "with-variation": regularised(penalties.TotalVariation(0.1)),
    "with-trace-norm": regularised(penalties.TraceNorm()),
    "with-rank": regularised(penalties.Rank()),
}
CASES |= {f"hkl-{basis}": hierarchical(basis) for basis in HKL_BASES}
CASES |= {
    kind.__name__: (kind, lambda loss: loss.value(Y, X))
    for kind in (losses.CrammerSinger, losses.WestonWatkins)
}
# The bases of users' own classes hold no state.
CASES |= {
    kind.__name__: (kind, lambda stored, kind=kind: float(type(stored) is kind))
    for kind in (kernels.Kernel, losses.Loss, penalties.Penalty)
}
STORED = sorted(FIXTURES.glob("format-*/*.ksparse"))
# A stored model keeps the default that it was fitted with, if that was before format 4.
FORMER_DEFAULTS = {"SVRCV": {"epsilon": 0.1}} | {
    name: {"solver": "fista"} for name in ("PenalizedRegressor", "PenalizedClassifier")
}


def both_forms(path):
    if np.__version__ < "2":  # It cannot read NumPy 2's pickles.
        return [ksparse.io.load(path)] * 2
    return ksparse.io.load(path), pickle.loads(path.with_suffix(".pickle").read_bytes())


def title(path):
    return f"{path.parent.name}-{path.stem}"


def up_to_date():
    """The classes in each fixture that no migration touches, by case."""
    found = {}
    for path in STORED:
        with zipfile.ZipFile(path) as archive:
            manifest = archive.read("model.json").decode()
        classes = set(re.findall(r'"instance": ."([^"]+)"', manifest))
        if not steps_since(json.loads(manifest)["format"], classes):
            found[path.stem] = classes
    return found


def test_every_case_has_a_fixture_as_it_is_stored_today():
    assert up_to_date().keys() == CASES.keys()


def test_every_public_class_is_in_such_a_fixture():
    list(public_lines(ksparse))  # Imports them all.
    assert set().union(*up_to_date().values()) == set(PUBLIC_NAMES.values())


@pytest.mark.parametrize("path", STORED, ids=title)
def test_a_stored_model_loads_and_gives_what_it_gave(path):
    expected = np.load(path.with_suffix(".npy"))
    for model in both_forms(path):
        assert_allclose(CASES[path.stem][1](model), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "path", [path for path in STORED if path.stem in CLASSES], ids=title
)
@pytest.mark.filterwarnings("ignore::ksparse.ConvergenceWarning")
def test_a_stored_model_has_every_argument_and_fits_again(path):
    former = FORMER_DEFAULTS.get(path.stem, {}) if path.parent.name < "format-4" else {}
    if path.stem.startswith("HKL") and path.parent.name < "format-6":
        former = {"basis": "polynomial"}
    new = fit(make(path.stem).set_params(**former), X)
    for model in both_forms(path):
        assert vars(model).keys() == vars(new).keys()
        assert repr(model) == repr(clone(model)) == repr(new)
        assert_allclose(output(fit(model, X), X), output(new, X), atol=1e-9)


@pytest.mark.parametrize(
    "basis", ["gaussian-eigen", "gauss-hermite", "anova", "spline"]
)
def test_a_later_default_does_not_move_a_stored_hkl_model(basis, monkeypatch):
    build, use = CASES[f"hkl-{basis}"]
    new, old = build(), FIXTURES / f"format-1/hkl-{basis}.ksparse"
    expected = use(new)
    kind, _, _, beta = bases._NAMED[basis]
    monkeypatch.setitem(bases._NAMED, basis, (kind, 1, 0.9, beta))
    assert not np.allclose(use(build()), expected)
    assert_allclose(use(new), expected)
    for model in both_forms(old):
        assert_allclose(use(model), np.load(old.with_suffix(".npy")), atol=1e-6)


def test_a_users_subclass_is_migrated_like_its_base():
    class Mine(ksparse.KernelRidge):
        pass

    attributes = vars(fitted("KernelRidge"))
    del attributes["_form"]
    model = object.__new__(Mine)
    model.__setstate__({"format": 1, "attributes": attributes})
    assert_allclose(model.predict(X), fitted("KernelRidge").predict(X))


@pytest.mark.parametrize("kind", [ksparse.SVC, kernels.Gaussian, penalties.DAG])
def test_the_source_of_a_public_class_can_be_read(kind):
    assert f"class {kind.__name__}(" in inspect.getsource(kind)


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{FORMAT_VERSION}").mkdir(parents=True, exist_ok=True)
    (FIXTURES / "public_names.txt").write_text(
        "\n".join([*sorted(public_lines(ksparse)), ""])
    )
    for case in CASES.keys() - up_to_date().keys():
        build, use = CASES[case]
        ksparse.io.save(built := build(), folder / f"{case}.ksparse")
        np.save(folder / f"{case}.npy", use(built))
        (folder / f"{case}.pickle").write_bytes(pickle.dumps(built, 5))
