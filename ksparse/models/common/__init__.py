"""What several families of models share.

convergence.py   The limits that a model's arguments set, and the warning when it stops short
folds.py         The folds of `cv`, and the one runner that scores a model on them
grids.py         The one builder of the values that a search tries
scores.py        The `scoring` argument, and the choice among the scores
duplicates.py    Equal rows, merged into weighted cases
kernel_model.py  The `kernel` argument
linear_model.py  Predictions from `coef_` and `intercept_`
margins.py       Signs, weights and features for the solvers of the hinge room
"""
