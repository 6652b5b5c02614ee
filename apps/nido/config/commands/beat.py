"""`nido beat`."""

from argparse import Namespace

from nido.config.commands.worker import start_celery


def run(options: Namespace) -> None:
    start_celery("beat")
