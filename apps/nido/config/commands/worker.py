"""`nido worker`."""

from argparse import Namespace

from django.conf import settings

from nido.config.celery import app
from nido.repos.errors import Refusal


def run(options: Namespace) -> None:
    start_celery("worker", f"--concurrency={max(options.concurrency, 1)}", "--without-mingle", "--without-gossip")


def start_celery(program: str, *arguments: str) -> None:
    if not settings.REDIS_URL:
        raise Refusal(f"`nido {program}` needs REDIS_URL. Without it, `nido serve` runs the tasks itself.")
    app.start([program, *arguments])
