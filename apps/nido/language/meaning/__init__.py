"""Comparing texts by meaning, across wordings and languages. No Django."""
