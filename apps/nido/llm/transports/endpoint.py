"""Post JSON to a model server, with a time limit and retries."""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import msgspec

from nido.llm.transports.exchange import TransportError, quoting
from nido.llm.transports.rejections import Rejection
from nido.llm.transports.waiting import seconds_to_wait

CONNECT_LIMIT = 10.0
TIME_LIMIT = 600.0  # a local model on a laptop needs minutes
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")

Shape = TypeVar("Shape")


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    headers: Mapping[str, str]
    key: str
    sleep: Callable[[float], object]

    def post(self, request: dict[str, Any], shape: type[Shape]) -> Shape:
        if not (self.key.isascii() and self.key.isprintable()):
            raise TransportError("The API key holds a character that no key has. Enter it again.", lasting=True)
        with self._client() as client:
            body = self._persist(client, request)
        try:
            return msgspec.json.decode(body, type=shape)
        except msgspec.DecodeError:
            # Not lasting: gateways and captive portals report passing trouble with a 200.
            raise TransportError("The server's response is not a model's reply.", lasting=False) from None

    def _client(self) -> httpx.Client:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise TransportError("The model server's address is not a valid http:// or https:// one.", lasting=True)
        try:
            return httpx.Client(
                headers=self.headers,
                timeout=httpx.Timeout(TIME_LIMIT, connect=CONNECT_LIMIT),
                follow_redirects=False,  # the key and the transcripts would go along
                trust_env=url.host not in THIS_MACHINE,  # what is meant for a local model must not pass a proxy
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL):
            raise TransportError(
                "The environment's proxy or certificate settings are unusable.", lasting=True
            ) from None

    def _persist(self, client: httpx.Client, request: dict[str, Any]) -> str:
        retries = itertools.count()
        while True:
            headers: Mapping[str, str] = {}
            try:
                status, headers, body = self._send(client, request)
            except httpx.ReadTimeout:
                # Not retried at once: the server may be working still, and charging for it.
                raise TransportError(
                    f"The model did not answer within {TIME_LIMIT:g} seconds.", lasting=False
                ) from None
            except httpx.RequestError as error:
                sentence = "The connection to the model server failed."
                failure = TransportError(quoting(sentence, str(error), self.key), lasting=False)
            else:
                if httpx.codes.is_success(status):
                    return body
                failure = Rejection(status, body, self.key)
            if failure.lasting or (seconds := seconds_to_wait(next(retries), headers)) is None:
                raise failure
            self.sleep(seconds)

    def _send(self, client: httpx.Client, request: dict[str, Any]) -> tuple[int, httpx.Headers, str]:
        # httpx limits each read only, and some gateways keep a connection alive with blanks for ever.
        deadline = time.monotonic() + TIME_LIMIT
        body = bytearray()
        with client.stream("POST", self.url, json=request) as response:
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
                body += chunk
        return response.status_code, response.headers, body.decode(errors="replace")
