"""Reading, writing and checking the entries of `HEALS.md` and its sibling logs."""
