"""Grouping occurrences into patterns."""
