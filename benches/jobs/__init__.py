"""Whole jobs, as a Python user runs them."""
