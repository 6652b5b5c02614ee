"""Turning a remedy into edits of a repository's files."""
