"""What Nido holds, as tables for scripts and spreadsheets."""
