"""Files that medsys writes: models, fusions and the cache."""
