from . import (
    commonutil as commonutil,
    liblinear as liblinear,
    liblinearutil as liblinearutil,
    spams as spams,
    svm as svm,
    svmutil as svmutil,
)
