"""Nido: the human gate between a coding agent's failures and its rules."""
