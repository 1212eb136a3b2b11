"""Fitting any estimator to all events, out of fold too, and the solvers that fits share."""
