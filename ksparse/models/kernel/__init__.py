"""Kernel models other than the classic SVMs."""
