"""What a text says: pure functions over the word lists of each language."""
