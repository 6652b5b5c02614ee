"""One module for each command that `main.COMMANDS` lists.

`add_arguments(parser)` declares its arguments, if it has any. `run(options)` runs it, and may return an exit status.
Arguments are parsed before Django is set up, so whatever needs a model is imported inside `run`.
"""
