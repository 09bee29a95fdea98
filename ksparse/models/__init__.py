"""Estimators: they validate, call a solver and own the fitted state. Private."""
