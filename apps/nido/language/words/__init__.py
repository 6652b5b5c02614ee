"""Text analysis with the word lists of each language."""
