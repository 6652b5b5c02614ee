"""What a model server's error means, and whether waiting can mend it."""

import json
import re

from nido.llm.transports.exchange import TransportError, quoting

# Both vendors report an empty account with 429 as well, the status of a passing rate limit.
OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded|enforced_spend_limit_reached"
)


class Rejection(TransportError):
    """A response that is not a success."""

    def __init__(self, status: int, body: str, key: str) -> None:
        sentence, lasting = _meaning(status, body)
        # A complaint about a key may show part of it, which no replacing would catch.
        super().__init__(quoting(sentence, "" if status == 401 else _complaint(body), key), lasting=lasting)
        self.status = status
        self.body = body


def _meaning(status: int, body: str) -> tuple[str, bool]:
    if status == 402 or (status == 429 and OUT_OF_CREDIT.search(body)):
        return "The account has no credit left, or has reached its spending limit.", True
    if status == 429:
        return "The model server's rate limit was reached.", False
    if status in (408, 409) or (status >= 500 and status != 501):
        return f"The model server is busy or failing (HTTP {status}).", False
    if status == 401:
        return "The model server did not accept the API key.", True
    if status == 403:
        return "The model server does not allow this request.", True
    if status == 404:
        return "The model server has no such model, or its address is wrong.", True
    if 300 <= status < 400:
        return "The model server redirects to another address, and Nido follows none. Set the final one.", True
    return f"The model server refused the request (HTTP {status}).", True


def _complaint(body: str) -> str:
    """The message in a JSON error, wherever this server puts it. A proxy's HTML page is not worth quoting."""
    try:
        found = json.loads(body)
    except ValueError:
        return "" if body.lstrip().startswith("<") else body
    for name in ("error", "detail", "message"):
        if isinstance(found, dict):
            found = found.get(name, found)
    return found if isinstance(found, str) else ""
