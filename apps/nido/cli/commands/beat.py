"""`nido beat`."""

from argparse import Namespace

from celery import signals

from nido.cli.commands.worker import require_broker
from nido.config.alive import marker
from nido.config.celery import app


def run(options: Namespace) -> None:
    require_broker("beat")
    signals.after_task_publish.connect(marker("beat"), weak=False)
    app.start(["--quiet", "beat"])
