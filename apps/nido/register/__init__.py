"""The guardrail register: which rules are in force, where, and why."""
