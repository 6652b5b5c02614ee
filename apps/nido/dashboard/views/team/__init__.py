"""Views for signing in, accounts, settings and adding a repository."""
