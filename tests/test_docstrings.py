"""Each docstring agrees with its signature and its fitted model, and its example runs."""

import doctest
import enum
import inspect

import estimators
import matplotlib.pyplot as plt
import pytest

import ksparse
from ksparse._core.docstrings import entries_of, sections_of

PACKAGES = "datasets io kernels losses metrics penalties plot vision".split()  # noqa: SIM905
CLIENTS = "liblinearutil", "spams", "svmutil"
MODULES = [
    ksparse,
    *(getattr(ksparse, name) for name in PACKAGES),
    *(getattr(ksparse.compat, name) for name in CLIENTS),
]
PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in MODULES
    for name in module.__all__
    if callable(value := getattr(module, name))
    and value.__module__ != "ctypes"
    and not (isinstance(value, type) and issubclass(value, Exception | enum.Enum))
}
every_name = pytest.mark.parametrize("name", PUBLIC)


def listed(thing, title):
    entries = entries_of(sections_of(thing.__doc__).get(title, ""))
    return {name: entry for entry in entries for name in entry.names}


@every_name
def test_each_parameter_has_its_type_its_default_and_a_text(name):
    entries = listed(PUBLIC[name], "Parameters")
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert entries.keys() == parameters.keys()
    assert [
        key for key, entry in entries.items() if not entry.kind or not entry.text
    ] == []
    for key, parameter in parameters.items():
        if parameter.default is not parameter.empty:
            head = f"{', '.join(entries[key].names)} : "
            (line,) = (
                line
                for line in sections_of(PUBLIC[name].__doc__)["Parameters"].splitlines()
                if line.startswith(head)
            )
            assert (
                repr(parameter.default)
                in line.replace('"', "'").partition("default=")[2]
            )


@pytest.mark.parametrize("name", [n for n in PUBLIC if isinstance(PUBLIC[n], type)])
def test_what_a_source_lists_exists(name):
    """A parameter that was renamed or misspelt would else be dropped in silence."""
    written = inspect.getsource(PUBLIC[name]).split('"""')[1]
    entries = entries_of(sections_of(written).get("Parameters", ""))
    names = {key for entry in entries for key in entry.names}
    assert names <= inspect.signature(PUBLIC[name]).parameters.keys()


@every_name
def test_each_method_names_its_parameters(name):
    for key, method in inspect.getmembers(PUBLIC[name], inspect.isfunction):
        if key[0] != "_":
            assert sections_of(method.__doc__)[""], key
            entries = listed(method, "Parameters")
            assert entries.keys() == inspect.signature(method).parameters.keys() - {
                "self"
            }, key
            assert all(entry.kind for entry in entries.values()), key


# Each exists only under an argument or an input that its entry names.
CONDITIONAL = {
    "cluster_centers_",
    "coef_",
    "delta_",
    "dual_coef_",
    "feature_names_in_",
    "gamma_",
    "gammas_",
    "loss_path_",
    "support_",
    "X_fit_",
}


@pytest.mark.parametrize("name", estimators.CLASSES)
def test_the_attributes_are_those_of_a_fitted_model(name):
    model = estimators.fit(estimators.make(name), estimators.table())
    fitted = {
        key for key in dir(model) if key[0] != "_" == key[-1] and hasattr(model, key)
    }
    entries = listed(type(model), "Attributes")
    assert fitted - entries.keys() == set()
    assert entries.keys() - fitted <= CONDITIONAL
    assert [
        key for key, entry in entries.items() if not entry.kind or not entry.text
    ] == []


@every_name
def test_the_example_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = inspect.getmembers(PUBLIC[name], inspect.isfunction)
    assert "Examples" in sections_of(PUBLIC[name].__doc__)
    for thing in [PUBLIC[name], *(method for key, method in methods if key[0] != "_")]:
        text = inspect.cleandoc(thing.__doc__)
        example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
        assert not doctest.DocTestRunner(verbose=False).run(example).failed
    plt.close("all")
