"""Kernel support vector machines.

classifiers.py, regressors.py, one_class.py   The five estimators
base.py, classifier_base.py   What they share: set-up, fitted state and evaluation
formulations.py   Each kind of SVM, as an instance of the one dual
machine.py        Trains a machine: one two-class, one-class or regression SVM
schemes.py        From many classes or labels to machines; `voting.py` is the way back
platt.py          A machine's probabilities; `libsvm_extras.py` has LIBSVM's others
expansion.py      Decision values from the support vectors
tuning.py         `SVCCV` and `SVRCV`, scored by `search.py` on `search_kernels.py`
paths.py          The exact paths in C and in the asymmetry of the costs
"""
