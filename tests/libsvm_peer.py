"""LIBSVM's predictions, through its C functions.

`svmutil.svm_predict` gives multi-class nu-SVC a buffer for one value, and overruns it.
"""

from ctypes import c_double

import numpy as np
from libsvm.svm import gen_svm_nodearray, libsvm


def libsvm_predict(model, rows, probability=False):
    """The labels, and the decision values or the probabilities."""
    k, precomputed = model.get_nr_class(), model.param.kernel_type == 4
    predict = (
        libsvm.svm_predict_probability if probability else libsvm.svm_predict_values
    )
    labels, values = [], []
    for row in rows:
        out = (c_double * (k if probability else k * (k - 1) // 2))()
        labels.append(
            predict(model, gen_svm_nodearray(row, isKernel=precomputed)[0], out)
        )
        values.append(list(out))
    return np.array(labels), np.array(values)
