"""The client commands, `nido heal` and `nido push`, which run in a user's checkout without Django or a database.

The "agent kit" on the pages is something else: the skills and the hook that `proposals.chores.install` adds.
"""
