"""Guards: the hook that enforces them (`hook`), and the form, wording and examples of each kind. No Django."""
