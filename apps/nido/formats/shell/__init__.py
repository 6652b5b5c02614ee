"""Parsing shell command lines. These modules are part of the hook script: see `nido.guards.hook` for their limits."""
