"""Guards: the hook that enforces them, and the fields, wording and examples of each kind. No Django."""
