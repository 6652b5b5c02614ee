"""The weekly figures."""
