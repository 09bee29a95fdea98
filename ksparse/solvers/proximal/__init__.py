"""Any loss with any penalty.

fista.py        The one accelerated proximal solver, which hands over if it crawls
targets.py      Its steps in one compiled loop, for a small design with many targets
vertices.py     The simplex method, for a quantile under an l1 penalty
bands.py        Quantiles of many rows, from those near the fit
multipliers.py  Newton's method on the problem with its kinks rounded off
problem.py      What both share: the duality gap, and the gap that is small enough
risk.py         The data term, and its minimum along the unpenalised directions
envelopes.py    The penalty with its kinks rounded off
hessian.py      The linear system of a Newton step

A kink is rounded off over a width, around a dual point that is called the anchor. Caution
is a made-up curvature that keeps a step from running far past the kinks that it cannot see.
"""
