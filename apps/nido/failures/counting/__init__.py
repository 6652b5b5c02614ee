"""Deriving each pattern's counts, verdict and status from its occurrences."""
