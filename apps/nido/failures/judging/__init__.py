"""Deciding which turns, tool failures and log entries are occurrences."""
