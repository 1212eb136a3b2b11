"""How good a configuration or a model is, on items that it has not seen."""
