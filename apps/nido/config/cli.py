"""The entry point of the `nido` command. Installed copies of the command import it under this name."""

from nido.cli.main import main

__all__ = ["main"]
