"""The code in the manual and in examples/ runs."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

from ksparse.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.S)
SNIPPETS = {
    f"{page.stem}-{number}": code_and_output
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code_and_output in enumerate(EXAMPLE.findall(page.read_text("utf-8")))
}
NUMBER = re.compile(r"-?\d+\.?\d*")
SLACK = 0.03  # Another processor rounds differently, and so stops a fit elsewhere.


@pytest.fixture(autouse=True)
def folder_for_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words_of(text):
    return "".join(NUMBER.sub("#", text).split())


def near(number):
    """Within the slack, or one unit of a last decimal."""
    decimals = len(number.partition(".")[2])
    unit = 1.01 * 10**-decimals if decimals else 0
    return pytest.approx(float(number), rel=SLACK, abs=unit)


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_prints_what_its_page_shows(name, tmp_path, capsys):
    code, shown = SNIPPETS[name]
    (tmp_path / "snippet.py").write_text(code, "utf-8")
    runpy.run_path("snippet.py")
    printed = capsys.readouterr().out
    assert printed
    assert words_of(printed) == words_of(shown)
    numbers = [float(number) for number in NUMBER.findall(printed)]
    assert numbers == [near(number) for number in NUMBER.findall(shown)]


def test_the_tutorial_prints_what_it_shows(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8").replace("```", "\n")
    session = doctest.DocTestParser().get_doctest(page, {}, "tutorial", None, None)
    assert session.examples
    assert not doctest.DocTestRunner(verbose=False).run(session).failed
    for line in re.findall(r"(?m)^ksparse (.*)", page):
        assert main(line.split()) == 0
    assert len((tmp_path / "rents.csv").read_text().splitlines()) == 1001


def test_the_tables_of_figures_are_those_of_the_results_file(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    publish = runpy.run_path(str(ROOT / "benchmarks/publish.py"))
    texts = [page.read_text("utf-8") for page in publish["PAGES"]]
    assert [publish["redrawn"](text) for text in texts] == texts
    shown = {
        n for t in texts for _, ns in publish["PLACE"].findall(t) for n in ns.split()
    }
    assert shown == publish["load"]().keys()


def test_the_simulation_shows_when_sparsity_pays(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["example", "10"])
    runpy.run_path(str(ROOT / "examples/lasso_ridge_greedy.py"))
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    sparse_lasso, sparse_ridge, _, rotated_lasso, rotated_ridge, _ = errors
    assert sparse_lasso < sparse_ridge
    assert rotated_ridge < rotated_lasso
    assert (tmp_path / "lasso_ridge_greedy.png").stat().st_size > 10_000


def test_only_the_lasso_takes_interactions_without_their_parents(capsys):
    runpy.run_path(str(ROOT / "examples/dag_interactions.py"))
    lasso, dag = map(int, re.findall(r"(\d+) without", capsys.readouterr().out))
    assert dag == 0 < lasso


def test_joint_fits_beat_separate_ones_on_water_quality(
    public_data, monkeypatch, capsys
):
    monkeypatch.setattr("sys.argv", ["example", str(public_data / "water_quality.npz")])
    runpy.run_path(str(ROOT / "examples/multi_task.py"))
    separate, *joint = (
        float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()
    )
    assert max(joint) < separate


def test_every_page_opens_with_its_title():
    pages = list((Path(__file__).parents[1] / "docs").rglob("*.md"))
    assert pages
    assert not [p.name for p in pages if not p.read_text("utf-8").startswith("# ")]
