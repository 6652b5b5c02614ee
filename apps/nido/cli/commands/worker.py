"""`nido worker`: one Celery worker for slow tasks, and in a child process another for those that must be prompt."""

import logging
import os
import signal
import threading
import time
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from celery import signals
from django.conf import settings
from django.db import connections

from nido.config.alive import marker
from nido.config.celery import app
from nido.errors import Refusal

logger = logging.getLogger(__name__)

_PROMPT_THREADS = 8  # they mostly wait for git


def run(options: Namespace) -> None:
    require_broker("worker")
    connections.close_all()  # or two processes would share one
    parent = os.getpid()
    if not (child := os.fork()):
        _be_the_prompt_worker(parent)
    stopping = threading.Event()
    watcher = threading.Thread(target=_stop_without, args=[child, stopping], daemon=True)
    watcher.start()
    try:
        # With more prefetching, a task would wait behind a long one while another worker is idle.
        _work("slow", settings.SLOW_QUEUE, f"--concurrency={max(options.concurrency, 1)}", "--prefetch-multiplier=1")
    finally:
        if stopping.is_set():
            raise Refusal("The process that delivers has ended, so this worker has stopped too.")
        stopping.set()
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGTERM)
        watcher.join()


def require_broker(program: str) -> None:
    if not settings.REDIS_URL:
        raise Refusal(f"`nido {program}` needs REDIS_URL. Without it, `nido serve` runs the tasks itself.")


def _work(name: str, queue: str, *arguments: str) -> None:
    signals.heartbeat_sent.connect(marker(name), weak=False)
    identity = [f"--hostname={name}-{os.getpid()}@%h", f"--queues={queue}"]
    logger.info("The worker for %s tasks is starting.", name)
    app.start(["--quiet", "worker", *identity, "--without-mingle", "--without-gossip", *arguments])


def _be_the_prompt_worker(parent: int) -> NoReturn:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    try:
        os.setpgid(0, 0)  # Ctrl-C is for the parent, which then stops this one
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it still logs to the terminal
        threading.Thread(target=end_with_parent, daemon=True).start()
        _work("prompt", settings.PROMPT_QUEUE, "--pool=threads", f"--concurrency={_PROMPT_THREADS}")
    except Exception:
        logger.exception("The worker for prompt tasks failed.")
    finally:
        os._exit(0)


def _stop_without(child: int, stopping: threading.Event) -> None:
    """Half a worker would look alive and deliver nothing. A whole stop gets it restarted."""
    os.waitpid(child, 0)
    if not stopping.is_set():
        stopping.set()
        os.kill(os.getpid(), signal.SIGTERM)
