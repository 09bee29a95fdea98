"""Imported once for `shapes.py`, so that an engine restarts at once."""

import libsvm.svmutil
import sklearn.utils
import spams

import ksparse
import ksparse.compat.spams
import ksparse.compat.svmutil

SCIKIT_LEARN = dict(sklearn.utils.all_estimators())
SCIKIT_LEARN |= dict(sklearn.utils.discovery.all_functions())


def namesake(name, is_ours):
    return getattr(ksparse, name) if is_ours else SCIKIT_LEARN[name]


def spams_module(is_ours):
    return ksparse.compat.spams if is_ours else spams


def svmutil(is_ours):
    return ksparse.compat.svmutil if is_ours else libsvm.svmutil
