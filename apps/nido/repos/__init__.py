"""Repositories, git and the path policy."""
