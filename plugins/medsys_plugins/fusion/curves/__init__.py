"""Monotone score curves: the shared parts of `calibration` and `calibration-paper`."""
