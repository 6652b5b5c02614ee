"""All of Nido's rows in one file that either database can load."""
