"""Detects events in streams and in growing folders, as they occur."""
