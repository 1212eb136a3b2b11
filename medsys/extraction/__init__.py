"""From media to descriptors and vectors, with the cache."""
