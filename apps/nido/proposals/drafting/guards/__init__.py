"""Drafting a guard from a rule and its evidence, and backtesting it on stored conversations."""
