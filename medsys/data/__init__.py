"""Labelled data: folders, manifests, tables and folds."""
