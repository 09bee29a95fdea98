"""Solvers: arrays in, arrays and a certificate out. Private."""
