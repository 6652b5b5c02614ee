"""Remedies, destinations, revisions and decisions."""
