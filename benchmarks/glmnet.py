"""R's glmnet as a peer. R holds the data and stays up, so a call times only its own fit."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp


class Glmnet:
    """A path over these alphas, without standardising. Calling it takes a threshold."""

    def __init__(self, X, y, alphas, family="gaussian", intercept=False, offset=None):
        if not shutil.which("Rscript"):
            raise ModuleNotFoundError("glmnet needs Rscript")
        self.folder = tempfile.TemporaryDirectory()
        arrays = {"shape": X.shape, "X": X, "y": y, "alphas": alphas}
        arrays |= {"intercept": intercept} | (
            {} if offset is None else {"offset": offset}
        )
        if sp.issparse(X):
            X = X.tocsc()
            arrays |= {"X": X.data, "rows": X.indices, "starts": X.indptr}
        for name, values in arrays.items():
            np.asarray(values, float).ravel("F").tofile(Path(self.folder.name, name))
        command = "Rscript", Path(__file__).with_suffix(".R"), self.folder.name, family
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, **pipes)

    def _ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        if self.process.stdout.readline() != "done\n":
            raise RuntimeError("glmnet failed")

    def __call__(self, threshold):
        self._ask(threshold)
        return self

    def solutions(self):
        """The last fit's coefficients and intercepts, as columns: by class, then by alpha."""
        self._ask("save")
        entries, rest = (np.fromfile(Path(self.folder.name, n)) for n in ("W", "rest"))
        rows, columns, values = entries.reshape(3, -1)
        W = np.zeros(rest[:2].astype(int))
        W[rows.astype(int), columns.astype(int)] = values
        return W, rest[2:]
