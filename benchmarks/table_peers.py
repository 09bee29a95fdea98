"""The peers of `tables.py`. Each fits, and returns the function that predicts."""

import numpy as np
from interpret import glassbox
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import compose, impute, pipeline, preprocessing
from xrfm import xRFM

EBM_BAGS, EBM_DEFAULT_BAGS = 2, 14


def _split(y, share):
    order = np.random.default_rng(1).permutation(len(y))
    return order[int(share * len(y)) :], order[: int(share * len(y))]


def predictor(model, classes):
    return model.predict_proba if classes else model.predict


def lightgbm(X, y, classes):
    """The number of trees is chosen on 15% of the rows, and then all are fitted."""
    kind = LGBMClassifier if classes else LGBMRegressor
    model = kind(
        learning_rate=0.05, min_child_samples=10, n_estimators=5000, verbose=-1
    )
    train, held = _split(y, 0.15)
    held = held[np.isin(y[held], y[train])] if classes else held
    stopping = early_stopping(100, verbose=False)
    model.fit(
        X.iloc[train],
        y[train],
        eval_set=[(X.iloc[held], y[held])],
        callbacks=[stopping],
    )
    model.set_params(n_estimators=model.best_iteration_).fit(X, y)
    return predictor(model, classes)


def ebm(X, y, classes):
    """Its defaults, but for the bags. Each core has one."""
    kind = (
        glassbox.ExplainableBoostingClassifier
        if classes
        else glassbox.ExplainableBoostingRegressor
    )
    return predictor(kind(outer_bags=EBM_BAGS, n_jobs=EBM_BAGS).fit(X, y), classes)


def xrfm(X, y, classes):
    """Its defaults, on the encoding that its manual advises, with a fifth held out."""
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    )
    encoder = compose.make_column_transformer(
        (numbers, compose.make_column_selector(dtype_include="number")),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    )
    Z, (train, held) = np.float32(encoder.fit_transform(X)), _split(y, 0.2)
    y = y if classes else np.float32(y)
    model = xRFM(device="cpu", random_state=0, verbose=False)
    model.fit(Z[train], y[train], Z[held], y[held])
    return lambda X: predictor(model, classes)(np.float32(encoder.transform(X)))
