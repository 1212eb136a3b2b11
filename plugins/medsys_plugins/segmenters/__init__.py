"""Segmenters: from a score track to the intervals in which an event occurs."""
