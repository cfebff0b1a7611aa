"""Confidence intervals, hypothesis tests and model selection for fitted chains."""
