"""Sources, conversations, turns and entries."""
