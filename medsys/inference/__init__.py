"""Runs a model on new media: scores, tracks, segments and their exports."""
