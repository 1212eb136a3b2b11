"""Where per-file work runs: local worker processes or a cluster."""
