"""Any loss with any penalty.

fista.py  The one accelerated proximal solver, and its duality gap
risk.py   The data term, and its minimum along the unpenalised directions
"""
