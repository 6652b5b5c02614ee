"""Corrections, patterns, recurrence and verdicts."""
