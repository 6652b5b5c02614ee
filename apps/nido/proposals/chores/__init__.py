"""Chores: proposals that are not for a pattern. Each kind has a module with a `build` function."""
