"""The views, grouped by area."""
