"""`nido migrate`. The work is done before any command runs, so this only reports it."""

from argparse import Namespace

from nido.cli.database import applied_migrations, from_a_newer_nido
from nido.errors import Refusal


def run(options: Namespace) -> None:
    if from_a_newer_nido(applied_migrations()):
        raise Refusal("A newer Nido has migrated this database. Upgrade this one, or restore a backup.")
    print("The database is up to date.")
