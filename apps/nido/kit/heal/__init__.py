"""`nido heal`: an agent looks up, verifies and logs its own fixes. It needs no Django, database or NIDO_HOME."""
