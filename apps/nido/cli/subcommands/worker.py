"""`nido worker` runs two Celery workers: one for slow tasks, and one in a child process for urgent tasks."""

import logging
import os
import signal
import threading
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import NoReturn

from celery import signals
from django.conf import settings
from django.db import connections

from nido.config.alive import build_alive_handler
from nido.config.celery import app
from nido.errors import Refusal

logger = logging.getLogger(__name__)

_URGENT_THREADS = 8  # they mostly wait for git


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--concurrency", type=int, default=2, metavar="N", help="how many slow tasks run at once")


def run(options: Namespace) -> None:
    require_broker("worker")
    connections.close_all()  # the child must not share a connection
    parent, concurrency = os.getpid(), max(options.concurrency, 1)
    if not (child := os.fork()):
        _run_urgent_worker(parent)
    stopping = threading.Event()
    watcher = threading.Thread(target=_stop_when_child_ends, args=[child, stopping], daemon=True)
    watcher.start()
    try:
        # With more prefetching, a task would wait behind a long one while another worker is idle.
        _run_worker("slow", settings.SLOW_QUEUE, f"--concurrency={concurrency}", "--prefetch-multiplier=1")
    finally:
        if stopping.is_set():
            raise Refusal("The process that delivers approvals has ended, so this worker has stopped too.")
        stopping.set()
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGTERM)
        watcher.join()


def require_broker(command: str) -> None:
    if not settings.REDIS_URL:
        raise Refusal(f"`nido {command}` needs REDIS_URL. Without it, `nido serve` runs the tasks itself.")


def _run_worker(name: str, queue: str, *arguments: str) -> None:
    signals.heartbeat_sent.connect(build_alive_handler(name), weak=False)
    name_and_queue = [f"--hostname={name}-{os.getpid()}@%h", f"--queues={queue}"]
    logger.info("The worker for %s tasks is starting.", name)
    app.start(["--quiet", "worker", *name_and_queue, "--without-mingle", "--without-gossip", *arguments])


def _run_urgent_worker(parent: int) -> NoReturn:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    try:
        os.setpgid(0, 0)  # Ctrl-C is for the parent, which then stops this one
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it still logs to the terminal
        threading.Thread(target=end_with_parent, daemon=True).start()
        _run_worker("prompt", settings.URGENT_QUEUE, "--pool=threads", f"--concurrency={_URGENT_THREADS}")
    except Exception:
        logger.exception("The worker for urgent tasks failed.")
    finally:
        os._exit(0)


def _stop_when_child_ends(child: int, stopping: threading.Event) -> None:
    """Stop this process when the child ends, so that both get restarted. Alone, it would deliver nothing."""
    os.waitpid(child, 0)
    if not stopping.is_set():
        stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
