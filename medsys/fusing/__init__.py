"""Fitting, applying and comparing score fusions."""
