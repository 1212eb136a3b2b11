"""Built-in combiners, one module each."""
