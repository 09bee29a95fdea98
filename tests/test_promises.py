"""What was released keeps working: the public names, and the stored models.

`python tests/test_promises.py` records what is new. It never rewrites a fixture.
"""

import inspect
import pickle
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from estimators import CLASSES, fitted, output, table
from numpy.testing import assert_allclose

import ksparse
from ksparse import kernels, losses, penalties
from ksparse._core.stored import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
X, Y = table(), np.arange(40) % 2
WORDS = [format(k * k, "b") for k in range(40)]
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


def test_the_public_names_and_signatures_are_those_on_record():
    assert (
        sorted(public_lines(ksparse))
        == (FIXTURES / "public_names.txt").read_text().splitlines()
    )


def graphs():
    return [
        kernels.Graph(1 - np.eye(2 + k % 4), labels=np.arange(2 + k % 4) % (1 + k % 3))
        for k in range(40)
    ]


def on(kernel, data):
    return lambda: ksparse.SVC(kernel=kernel).fit(
        data(), Y
    ), lambda model: model.decision_function(data())


def penalised(loss, penalty):
    return lambda: ksparse.PenalizedClassifier(loss, penalty).fit(
        X, Y
    ), lambda model: np.r_[model.decision_function(X), model.penalty.value(X[0])]


svmutil = ksparse.compat.svmutil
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
    "with-dag": penalised(losses.Hinge(), penalties.DAG([(0, 1)])),
    "with-groups": penalised(losses.Huber(), penalties.SparseGroup(2)),
}


def test_every_case_has_a_fixture_in_the_present_format():
    assert {
        path.stem for path in FIXTURES.glob(f"format-{FORMAT_VERSION}/*.pickle")
    } == set(CASES)


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("format-*/*.ksparse")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_stored_model_loads_and_gives_what_it_gave(path):
    for model in (
        ksparse.io.load(path),
        pickle.loads(path.with_suffix(".pickle").read_bytes()),
    ):
        assert_allclose(
            CASES[path.stem][1](model),
            np.load(path.with_suffix(".npy")),
            rtol=1e-6,
            atol=1e-6,
        )


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{FORMAT_VERSION}").mkdir(parents=True, exist_ok=True)
    (FIXTURES / "public_names.txt").write_text(
        "\n".join([*sorted(public_lines(ksparse)), ""])
    )
    for case, (build, use) in CASES.items():
        if not (folder / f"{case}.pickle").exists():
            ksparse.io.save(built := build(), folder / f"{case}.ksparse")
            np.save(folder / f"{case}.npy", use(built))
            (folder / f"{case}.pickle").write_bytes(pickle.dumps(built, 5))
