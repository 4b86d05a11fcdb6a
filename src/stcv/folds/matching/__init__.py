"""Folds chosen to imitate a prediction task."""
