"""The Celery app, and a way to run it inside the server's process."""

import logging
import os
import threading

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nido.config.settings")

app = Celery("nido")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()  # threads have no current app of their own


@signals.setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """Stop Celery from adding its own log handlers, which redact nothing. It adds none if this signal is handled."""
    logging.captureWarnings(True)


def run_in_threads() -> None:
    """Start a worker and the scheduler in threads of this process, on an in-memory broker."""
    from celery.beat import Service

    # Several threads, so that a long analysis never holds up a delivery. With a prefetch limit, this transport
    # stalls for two seconds whenever the limit is reached.
    worker = app.WorkController(pool_cls="threads", concurrency=4, prefetch_multiplier=0, without_mingle=True)
    for target in (worker.start, Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler).start):
        threading.Thread(target=target, daemon=True).start()
