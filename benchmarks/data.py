"""The public data sets, from the folders that two environment variables name."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp

DATA = Path(os.environ.get("KSPARSE_DATA", Path(__file__).parents[2] / "shared/data"))
FASHION = Path(os.environ.get("KSPARSE_FASHION", "/usr/share/datasets/fashion-mnist"))


def standardised(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)


def table(name):
    with np.load(DATA / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), arrays["y"].astype(float)


def text_of(name):
    return lzma.decompress((DATA / f"{name}.xz").read_bytes())


def svmlight(name):
    """Read by scikit-learn, since some peers run where ksparse is not installed."""
    from sklearn.datasets import load_svmlight_file

    with lzma.open(DATA / f"{name}.xz") as file:
        X, y = load_svmlight_file(file)
    indices = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sp.csr_matrix((X.data, *indices), X.shape), y


def news20():
    from sklearn.feature_extraction.text import TfidfTransformer

    X, y = svmlight("news20")
    X = sp.csr_matrix(TfidfTransformer().fit_transform(X))
    X.sort_indices()
    return X, y


def fashion(n_images, part="train"):
    """Pixels from 0 to 1, and labels."""

    def read(kind, header, size):
        with gzip.open(FASHION / f"{part}-{kind}-ubyte.gz") as file:
            return np.frombuffer(file.read(header + size), np.uint8, offset=header)

    images = read("images-idx3", 16, 784 * n_images).reshape(n_images, 784)
    return images / 255, read("labels-idx1", 8, n_images).astype(float)


def fashion_wide(n_columns=20_000):
    """Image 0 as the target, and the next images as columns."""
    images, _ = fashion(n_columns + 1)
    return standardised(images[1:].T), standardised(images[0])


def patches(n_patches):
    """Centred 8 x 8 patches of unit norm from scikit-image's `camera`."""
    from skimage.data import camera

    windows = np.lib.stride_tricks.sliding_window_view(camera() / 255, (8, 8)).reshape(
        -1, 64
    )
    windows = windows - windows.mean(axis=1, keepdims=True)
    windows = windows[np.linalg.norm(windows, axis=1) > 1e-9]
    chosen = windows[
        np.random.default_rng(0).choice(len(windows), n_patches, replace=False)
    ]
    return chosen / np.linalg.norm(chosen, axis=1, keepdims=True)


def flights(n_rows):
    """Some flights, and whether each was over 15 minutes late."""
    X, minutes = flight_delays(n_rows)
    return X, 1.0 * (minutes > 15)


def flight_delays(n_rows=None):
    """Some flights at random, in 24 columns, and their delays in minutes."""
    import pandas as pd

    frame = pd.read_csv(DATA / "tables/flights.csv.xz")
    dates = pd.to_datetime(frame[["month", "day"]].assign(year=2013))
    numbers = frame[["weekday", "sched_dep_time", "sched_arr_time", "distance"]]
    X = np.c_[
        8 * standardised(dates.dt.dayofyear.to_numpy(float)),
        standardised(numbers.to_numpy(float)),
        pd.get_dummies(frame[["carrier", "origin"]]).to_numpy(float),
    ]
    rows = np.random.default_rng(0).permutation(len(X))[:n_rows]
    return X[rows], frame["arr_delay"].to_numpy(float)[rows]


def claims():
    """Every column one-hot, with the exposure to one decimal; and the number of claims."""
    import pandas as pd

    frame = pd.read_csv(DATA / "tables/claims.csv.xz").round({"expo": 1})
    counts = frame.pop("nclaims").to_numpy(float)
    marks = pd.get_dummies(frame.astype("category"), sparse=True, dtype=float)
    return marks.sparse.to_coo().tocsc(), counts


def flchain():
    """With medians for what is missing; and the time and the event."""
    import pandas as pd

    frame = pd.get_dummies(pd.read_csv(DATA / "tables/flchain.csv.xz"), drop_first=True)
    y, X = frame[["time", "event"]], frame.drop(columns=["time", "event"]).astype(float)
    return X.fillna(X.median()).to_numpy(), y.to_numpy(float)


def dlbcl():
    with np.load(DATA / "dlbcl.npz") as arrays:
        return arrays["X"].astype(float), 1.0 * np.c_[arrays["time"], arrays["event"]]


def frame(name):
    """Any table as a DataFrame, with its text as categories; and its target."""
    import pandas as pd

    if (path := DATA / f"tables/{name}.csv.xz").exists():
        # LightGBM refuses some signs in a column's name.
        X = pd.read_csv(path).rename(columns=lambda name: name.replace("[", "_"))
        y = X.pop(X.columns[-1]).to_numpy()
        texts = [*X.select_dtypes(exclude="number"), *({"postcode"} & set(X))]
        return X.astype(dict.fromkeys(texts, "category")), y
    if (DATA / f"{name}.npz").exists():
        X, y = table(name)
    else:
        from sklearn.datasets import load_svmlight_file

        is_plain = (DATA / name).exists()
        X, y = load_svmlight_file(DATA / name) if is_plain else svmlight(name)
        X = X.toarray()
    return pd.DataFrame(X).add_prefix("x"), y
