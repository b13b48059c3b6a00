"""Predictions, lists and metrics from fitted heads, on one worker or many."""
