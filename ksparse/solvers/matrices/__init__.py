"""Factorisations and low-rank models.

factorization.py    Alternating minimisation, under the rules of `factor_rules.py`
factor_rules.py     What a factor's rows pay or obey, and their descent (`sweep.pxi`)
dictionary.py       Dictionaries, from all the signals or from batches
proximal_coding.py  Their codes under any penalty
archetypes.py       Archetypal analysis
components.py       Sparse principal components
divergence.py       Non-negative factors under a beta-divergence
completion.py       Trace-norm completion
robust.py           Principal component pursuit
robust_interior.py  Its interior point method, for when that crawls
table.py            Products of a table with thin factors, and its leading singular vectors
entries.py          The same for stored entries alone (`entries.pxi`)

A *rule* is a penalty or a constraint on each row of a factor, and a *sweep* updates each
row once. To *revive* an unused atom or component is to point it at what is fitted worst.
In completion, a *round* is a few sweeps and a *survey*, which *probes* the errors for new
directions. A step that is of no use in part raises `OutOfTime` at the deadline, and
its solver then returns the last whole one.
"""
