"""Search by example: an index of moments on disk, and their ranking."""
