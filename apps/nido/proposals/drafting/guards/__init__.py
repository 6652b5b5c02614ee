"""Guards: their form, examples, files, backtest and drafts. The matching itself is in `nido.guards.script`."""
