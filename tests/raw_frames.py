"""A table with all that makes real ones awkward, and a target that depends on a little of it."""

import numpy as np
import pandas as pd


def raw_frame(n, seed=0):
    rng = np.random.default_rng(seed)
    colour, size, age = rng.integers(3, size=n), rng.normal(size=n), rng.random(n)
    is_missing = rng.random(n) < 0.2
    frame = pd.DataFrame(
        {
            "colour": pd.Categorical(np.array(["red", "green", "$blue$"])[colour]),
            "size": np.exp(3 * size),
            "age": np.where(is_missing, np.nan, 1e-6 * age),
            "note": [f"row {seed} {k}" for k in range(n)],
            "noise": rng.normal(size=n),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(99, size=n), "D"),
            "same": 7,
            "empty": np.nan,
        }
    )
    return frame, (colour - 1) * np.tanh(size) + np.where(
        is_missing, 2, 2 * age
    ) + colour / 2
