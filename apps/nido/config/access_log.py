"""Middleware that logs each request. It logs the route and never the URL, which may hold a token."""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

logger = logging.getLogger(__name__)

_POLLED_ROUTES = {"healthz", "activity"}


def log_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response, match = get_response(request), request.resolver_match
        if not (match and match.url_name in _POLLED_ROUTES and response.status_code < 400):
            route, status = f"/{match.route}" if match else None, response.status_code
            fields: dict[str, object] = {"method": request.method, "route": route, "status": status}
            fields |= {"seconds": round(time.monotonic() - started, 3), "client": request.META.get("REMOTE_ADDR")}
            logger.info("%s %s %s", request.method, route or "(no route)", status, extra={"fields": fields})
        return response

    return middleware
