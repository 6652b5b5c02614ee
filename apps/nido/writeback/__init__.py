"""Deliveries: an approved revision becomes a commit."""
