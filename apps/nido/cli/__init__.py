"""The `nido` command."""
