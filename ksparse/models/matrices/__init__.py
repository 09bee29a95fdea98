"""Models that factor a matrix."""
