"""Solvers: arrays in, arrays and a certificate out. Private.

Each family has a room, which opens with a map of its files. Any room may use `linalg`
and `stopping.py`. Beyond that, `hinge` uses `proximal`, and `matrices` uses `proximal`
and `sparse`; a test allows nothing else.
"""
