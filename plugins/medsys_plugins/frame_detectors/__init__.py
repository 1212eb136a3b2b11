"""Frame detectors: scores for each step, and for onsets and offsets."""
