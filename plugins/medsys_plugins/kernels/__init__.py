"""Built-in kernels, one module each."""
