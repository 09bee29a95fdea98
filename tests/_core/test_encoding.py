import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ksparse._core.encoding import UNSEEN, decode, encode, learn_encoding

NAN, DAYS = np.nan, [dt.date(1970, 1, 3), None, dt.date(1970, 2, 1)]
COLUMNS = {
    "n": [1, None, 3],
    "s": ["b", "a", None],
    "f": [True, False, None],
    "d": DAYS,
}
CELLS = [[1, 1, 1, 2], [NAN, 0, 0, NAN], [3, NAN, NAN, 31]]
FORMS = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "declared": lambda: pd.DataFrame(COLUMNS).astype({"s": "category", "d": "M8[s]"}),
    "zoned": lambda: pd.DataFrame(COLUMNS).assign(d=pd.to_datetime(DAYS, utc=True)),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars, declared": lambda: pl.DataFrame(COLUMNS).cast({"s": pl.Categorical}),
    "rows": lambda: [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    "objects": lambda: np.array(list(COLUMNS.values()), object).T,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_alike(form):
    cells, levels = learn_encoding(FORMS[form]())
    assert levels == [None, ["a", "b"], None, None]
    assert_array_equal(cells, CELLS)
    assert_array_equal(encode(FORMS[form](), levels, "it"), CELLS)


def test_a_new_level_is_unseen_and_survives_decoding():
    levels = [None, ["a", "b"]]
    cells = encode([[0.5, "b"], [None, "c"], [2, " "]], levels, "it")
    assert_array_equal(cells, [[0.5, 1], [NAN, UNSEEN], [2, NAN]])
    assert_array_equal(encode(decode(cells, levels), levels, "it"), cells)


def test_numbered_categories_match_after_a_hole_has_made_them_floats():
    _, levels = learn_encoding(pd.DataFrame({"zip": pd.Categorical([20, 10, 20])}))
    assert_array_equal(
        encode(np.array([[20.0], [NAN], [5]]), levels, "it").T, [[1, NAN, UNSEEN]]
    )


def test_text_that_spells_numbers():
    few, many = ["01", "02"] * 50, [str(k / 2) for k in range(100)]
    cells, levels = learn_encoding(pd.DataFrame({"few": few, "many": many}))
    assert levels == [["01", "02"], None]
    assert_array_equal(cells[:, 1], np.arange(100) / 2)
    assert learn_encoding(np.c_[few, ["a", "b"] * 50])[1] == [None, ["a", "b"]]


def test_other_kinds_of_number():
    row = [Decimal("1.5"), dt.timedelta(hours=12), dt.time(6), pd.Period("1970-02")]
    assert_array_equal(learn_encoding([row])[0], [[1.5, 0.5, 0.25, 31]])
    assert_array_equal(
        learn_encoding(np.ma.array([[1, 2]], mask=[[0, 1]]))[0], [[1, NAN]]
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "column 'a' held numbers.*'x'"),
        (pd.DataFrame({"a": [np.inf], "b": ["y"]}), "infinity in column 'a'"),
        (
            pd.DataFrame({"a": [1], "b": [[1, 2]]}),
            "column 'b' must hold a number, a text",
        ),
        (pd.DataFrame({"a": [1]}), "1 features, but it is expecting 2"),
        (pd.DataFrame({"a": [], "b": []}, dtype=object), "no samples"),
        ([[1, "a"], [2]], "rows of one length"),
        (["a", "b"], "must be 2-D"),
    ],
)
def test_a_bad_table_names_its_fault(table, message):
    with pytest.raises(ValueError, match=message):
        encode(table, [None, ["y"]], "it")
