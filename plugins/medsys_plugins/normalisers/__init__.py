"""Built-in normalisers, one module each."""
