"""The kernel SVMs, which all have one dual.

dual.py       That dual, and its certificate (`dual_gap.pxi`)
rounding.py   How far the scores can be from the truth (`score_errors.pxi`)
goal.py       The verdict on a solve
choice.py     Which solver runs, when one hands over, and the last resort for a gap
smo.py        Block SMO (`smo_*.pxi`, `row_cache.pxi`, `violators.pxi`)
pairs.py      SMO on many pairs of classes in one loop (`class_pairs.pxi`, `sigmoid.pxi`)
simplesvm.py  The exact active set (`margin_basis.pxi`, `margin_descent.pxi`)
path.py       The exact path as the bounds move (`margin_path.pxi`)
sweep.py      Warm solves along a list of costs, for searches
compiled.py   The extensions. `_decisions.pyx` sums, votes and couples for prediction

slope      A variable's target minus its score: the dual's derivative along it
violation  The largest slope along a feasible pair of variables; 0 at the optimum
free       Strictly between its bounds. The basis is an independent set of these
travel     The sum of the sizes of a point's changes, each of which rounds the scores
drift      The most that a score can have lost to that
doubt      The error that a score may have, which a certificate allows for
deal       Offer variables to the places of a shortlist in turn, as cards are dealt
crew       Threads that poll for parts of a round's jobs (`_core/crew.pxd`)
pulse      The timer by which a compiled loop answers Ctrl-C (`_core/pulse.pxd`)
leg        A run of a path's events, from one exact solution
pull       On a path, how fast the variables outside the basis move the scores
"""
