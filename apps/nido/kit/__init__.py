"""The commands that run in a user's checkout without Django or a database: `nido heal` and `nido push`."""
