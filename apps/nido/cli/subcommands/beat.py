"""`nido beat` runs Celery's scheduler."""

from argparse import Namespace

from celery import signals

from nido.cli.subcommands.worker import require_broker
from nido.config.alive import build_alive_handler
from nido.config.celery import app


def run(options: Namespace) -> None:
    require_broker("beat")
    signals.after_task_publish.connect(build_alive_handler("beat"), weak=False)
    app.start(["--quiet", "beat"])
