"""Drafting a proposal for each pattern that needs one."""
