"""The checks of `nido doctor`. They change nothing, and only the test question to a coding agent costs tokens."""
