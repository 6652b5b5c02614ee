"""Calling the server. It follows no redirect, and asks again while the server is busy."""

import gzip
import json
import re
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib import request

from nido.errors import Refusal
from nido.kit.push.login import Login, is_loopback

PAUSES = (1, 4)  # seconds before each further try, unless the server names its own
_TIMEOUT, _LONGEST_PAUSE, _MAX_REPLY = 90, 60, 16 * 1024 * 1024


def call(login: Login, name: str, payload: object = None, *, expecting: str) -> dict[str, Any]:
    """`payload` is gzipped JSON as bytes, or a value to encode; with none, it is a GET.

    `expecting` is a field of the reply, so that the 200 of a hotel's sign-in page is not taken for a receipt.
    """
    body = payload if payload is None or isinstance(payload, bytes) else gzip.compress(json.dumps(payload).encode())
    for pause in (*PAUSES, None):
        status, wait, reply = _exchange(login, name, body)
        if pause is None or (status != 429 and status < 500):
            break
        seconds = min(int(wait), _LONGEST_PAUSE) if re.fullmatch(r"[0-9]{1,6}", wait) else pause
        print(f"The server answered {status}; trying again in {seconds} s.", file=sys.stderr)
        time.sleep(seconds)
    if status == 200 and expecting in reply:
        return reply
    if 300 <= status < 400:
        raise Refusal(f"{login.url} answered with a redirect, which a token never follows. Use its final address.")
    if isinstance(message := reply.get("message"), str):
        raise Refusal("".join(filter(str.isprintable, message[:1000])))
    raise Refusal(f"{login.url} answered {status}, and not as Nido's API does.")


def _exchange(login: Login, name: str, body: bytes | None) -> tuple[int, str, dict[str, Any]]:
    headers = {"Authorization": f"Bearer {login.token}", "User-Agent": "nido-push"}
    if body is not None:
        headers |= {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    opener = request.OpenerDirector()  # bare, so it has no handler for redirects
    opener.add_handler(request.HTTPSHandler() if login.url.lower().startswith("https:") else request.HTTPHandler())
    if not is_loopback(login.url):  # then it is https, and a proxy sees only a tunnel
        opener.add_handler(request.ProxyHandler())
    try:
        with opener.open(request.Request(f"{login.url}/api/v1/{name}", body, headers), timeout=_TIMEOUT) as response:
            status, wait, content = response.status, response.headers.get("Retry-After", ""), response.read(_MAX_REPLY)
    except (OSError, HTTPException, UnicodeError) as error:
        raise Refusal(f"{login.url} cannot be reached: {getattr(error, 'reason', error)}.") from None
    try:
        reply = json.loads(content)
    except (ValueError, RecursionError):
        reply = None
    return status, wait, reply if isinstance(reply, dict) else {}
