"""Built-in features, one module each."""
