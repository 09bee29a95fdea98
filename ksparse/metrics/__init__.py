"""Measures of models and of designs."""

from .recovery import irrepresentable_condition

__all__ = ["irrepresentable_condition"]
