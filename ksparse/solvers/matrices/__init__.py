"""Factorisations and low-rank models.

factorization.py    Alternating minimisation, under the rules of `factor_rules.py`
dictionary.py       Dictionaries, from all the signals or from batches
proximal_coding.py  Their codes under any penalty
components.py       Sparse principal components
divergence.py       Non-negative factors under a beta-divergence
completion.py       Trace-norm completion
robust.py           Principal component pursuit
table.py            Products of a table with thin factors
entries.py          The same for stored entries alone (`entries.pxi`)
"""
