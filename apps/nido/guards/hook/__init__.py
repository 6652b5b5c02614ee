"""The source of the hook that enforces guards. `nido.guards.script` joins these modules into one script.

They must run on Python 3.9 with the standard library alone, and no two may define the same top-level name.
The script starts on every tool call, so they avoid slow imports: pathlib, typing, dataclasses, subprocess.
"""
