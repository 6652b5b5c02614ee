"""`nido migrate` only reports, because `main` migrates the database before it runs a command."""

from argparse import Namespace


def run(options: Namespace) -> None:
    print("The database is up to date.")
