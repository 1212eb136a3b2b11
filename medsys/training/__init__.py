"""From labelled media to a model."""
