"""Erasing a person's uploads, and expiring old text."""
