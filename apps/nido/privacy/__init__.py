"""Erasing a person's uploads, expiring old text, and redacting stored text again."""
