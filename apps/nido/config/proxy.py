"""Middleware that accepts the X-Forwarded headers from trusted proxies only."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

logger = logging.getLogger(__name__)


def trust_proxy(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        hops = request.META.pop("HTTP_X_FORWARDED_FOR", "").split(",")
        peer = _parse_address(request.META.get("REMOTE_ADDR", ""))
        if peer and any(peer in network for network in settings.TRUSTED_PROXIES):
            # Each proxy appends the address it saw. Earlier entries come from the client, and may be forged.
            request.META["REMOTE_ADDR"] = str(_parse_address(hops[-settings.PROXY_COUNT :][0]) or peer)
        elif request.META.pop("HTTP_X_FORWARDED_PROTO", None):
            _warn_of_untrusted_proxy()
        return get_response(request)

    return middleware


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    for candidate in (text, text.rpartition(":")[0]):  # some proxies add the port
        with suppress(ValueError):
            address = ip_address(candidate.strip(" []"))
            return getattr(address, "ipv4_mapped", None) or address
    return None


@cache  # so that it warns only once
def _warn_of_untrusted_proxy() -> None:
    logger.warning("A request came through a proxy that is not in NIDO_TRUSTED_PROXIES, so it counts as plain http.")
