"""A whole job on a table: its encoding, the choice of a model, and that model's scores."""
