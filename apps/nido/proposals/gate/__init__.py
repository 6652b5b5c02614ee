"""The gate: the diff that a reviewer sees, and their decision on it."""
