"""Built-in score fusions, one module each."""
