"""Measures of rankings and fronts, and their uncertainty."""
