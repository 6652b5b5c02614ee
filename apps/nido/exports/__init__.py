"""Exporting Nido's data as tables, for scripts and spreadsheets."""
