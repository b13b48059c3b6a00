"""Searching settings: what to try, when to stop a trial, and a trial's own work."""
