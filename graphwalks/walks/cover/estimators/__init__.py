"""Estimators of the mean cover time."""
