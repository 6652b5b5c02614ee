"""`nido serve`."""

import logging
import os
import signal
import socket
import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from nido.cli.arguments import DEFAULT_PORT
from nido.cli.commands.link import ADDRESS_FILE
from nido.config.celery import run_in_threads
from nido.dashboard.sign_in_links import LINK_MINUTES, sign_in_path
from nido.errors import Refusal
from nido.pipeline.tasks import request_embeddings
from nido.pipeline.watcher import watch
from nido.repos.registration import open_checkout

logger = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    repository = open_checkout(options.path) if options.path else None
    listener = _listen(options.host, options.port)
    server = create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=8,
        ident="nido",
        max_request_body_size=settings.MAX_REQUEST_MB << 20,
        connection_limit=300,  # a proxy keeps many idle ones open
        asyncore_use_poll=True,
        clear_untrusted_proxy_headers=not settings.BEHIND_PROXY,  # then `config.proxy` decides whom to believe
    )
    host = "127.0.0.1" if options.host == "0.0.0.0" else options.host
    ADDRESS_FILE.write_text(address := f"http://{host}:{listener.getsockname()[1]}")

    if not settings.REDIS_URL:
        run_in_threads()
    if settings.PUBLIC_URL:  # others may read this output, so it must sign nobody in
        link = settings.PUBLIC_URL
        logger.info("Nido is serving %s. `nido user add NAME --admin` makes the first account.", link)
        print(f"{address}/", flush=True)
    else:
        link = address + sign_in_path(repository)
        print(f"Nido is running; Ctrl-C stops it. This link signs you in, for {LINK_MINUTES} minutes:", file=sys.stderr)
        print(link, flush=True)
    threading.Thread(target=request_embeddings, daemon=True).start()  # the import does not wait for it
    threading.Thread(target=watch, daemon=True).start()
    if not options.no_browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.run()
    _leave()


def _listen(host: str, port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, DEFAULT_PORT))
    try:
        return socket.create_server((host, port or 0))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise Refusal(f"Cannot listen on {host}, port {port or DEFAULT_PORT}: {cause.lower()}.") from None


def _leave() -> None:
    """At once: every task and import resumes from its rows, so none is waited for."""
    sys.stderr.flush()
    os._exit(0)
