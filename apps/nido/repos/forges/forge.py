"""The base class of a forge: a host such as GitHub or GitLab. A subclass supplies the paths and field names."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from nido.repos.forges.transport import ForgeError, Transport

State = Literal["open", "merged", "closed"]

MAX_TITLE = 255  # GitLab's limit; GitHub's is one more.
PAGE_SIZE, MAX_PAGES = 100, 10


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str  # http(s) or empty, so a page may link to it.
    state: State
    head: str  # The source branch as the forge last saw it, which can lag behind a push.
    merge_commit: str  # Empty until merged, and after GitLab's fast-forward, which makes none.


class Forge(ABC):
    name: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {}
    update_method: ClassVar[str]
    branch_field: ClassVar[str]
    target_field: ClassVar[str]
    body_field: ClassVar[str]
    close_fields: ClassVar[dict[str, str]]
    duplicate_status: ClassVar[int]

    def __init__(self, api_url: str, project: str, token: str) -> None:
        self.project = project
        self._url = f"{api_url.rstrip('/')}/{self._requests_path()}"
        self._transport = Transport(self.name, token, self.headers)

    def find(self, branch: str, target: str) -> PullRequest | None:
        """Return the newest request from this project's own branch, in any state."""
        return next(self._search(branch, target), None)

    def get(self, number: int) -> PullRequest:
        return self._call_request("GET", number)

    def open(self, branch: str, target: str, title: str, body: str) -> PullRequest:
        """Open a request. If one is already open for the branch, return that one unchanged."""
        fields = {self.branch_field: branch, self.target_field: target, **self._text_fields(title, body)}
        try:
            return self._validate(self._transport.call("POST", self._url, fields=fields))
        except ForgeError as error:
            # The status has other meanings and the message may be translated, so search for the request.
            found = self._search(branch, target) if error.status == self.duplicate_status else iter(())
            if existing := next((request for request in found if request.state == "open"), None):
                return existing
            raise

    def describe(self, number: int, title: str, body: str) -> PullRequest:
        """Replace the request's title and body."""
        return self._call_request(self.update_method, number, self._text_fields(title, body))

    def close(self, number: int) -> PullRequest:
        """Close the request, unless it has already ended. The result says "merged" if someone merged it first."""
        try:
            return self._call_request(self.update_method, number, self.close_fields)
        except ForgeError as error:
            if error.status == 422 and (request := self.get(number)).state != "open":
                return request
            raise

    @abstractmethod
    def _requests_path(self) -> str:
        """Return the path of the project's requests, below the API's root."""

    @abstractmethod
    def _search_query(self, branch: str, target: str) -> dict[str, str]:
        """Return the query for the requests between two branches, newest first."""

    @abstractmethod
    def _is_from_own_branch(self, item: Any, branch: str) -> bool:
        """Return True if the request is from this project's branch, and not from a fork's branch of the same name."""

    @abstractmethod
    def _parse_request(self, item: Any) -> PullRequest: ...

    def _text_fields(self, title: str, body: str) -> dict[str, str]:
        return {"title": " ".join(title.split())[:MAX_TITLE], self.body_field: body}

    def _call_request(self, method: str, number: int, fields: object = None) -> PullRequest:
        try:
            return self._validate(self._transport.call(method, f"{self._url}/{number}", fields=fields))
        except ForgeError as error:
            if error.status != 404:
                raise
        self._transport.call("GET", self._url, {"per_page": "1"})  # Raises if it is the project that is hidden.
        raise ForgeError(f"{self.name} answered 404 for request {number} of {self.project}.", "refused", status=404)

    def _search(self, branch: str, target: str) -> Iterator[PullRequest]:
        for page in range(1, MAX_PAGES + 1):
            query = {
                **self._search_query(branch, target),
                "state": "all",
                "per_page": str(PAGE_SIZE),
                "page": str(page),
            }
            items = self._transport.call("GET", self._url, query)
            with self._reporting_bad_reply():
                if not isinstance(items, list):
                    raise TypeError
                ours = [self._validate(item) for item in items if self._is_from_own_branch(item, branch)]
            yield from ours
            if len(items) < PAGE_SIZE:
                return

    def _validate(self, item: Any) -> PullRequest:
        with self._reporting_bad_reply():
            request = self._parse_request(item)
            commits = (request.head, request.merge_commit)  # They go on to git's command line.
            if type(request.number) is not int or not all(re.fullmatch("([0-9a-f]{40,64})?", c) for c in commits):
                raise TypeError
            safe = re.fullmatch(r"https?://\S+", request.url) and self._transport.hide_token(request.url) == request.url
        return request if safe else replace(request, url="")

    @contextmanager
    def _reporting_bad_reply(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, KeyError, TypeError):
            raise ForgeError(f"{self.name} answered, but not in the form that its API documents.", "outage") from None
