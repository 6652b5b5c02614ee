"""Loading and storing a checkout's login: the server's URL and a token."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from nido.errors import Refusal
from nido.kit.project import write_atomically
from nido.kit.push.checkout import Checkout, make_private_folder, short_hash

_FILE = "login.json"


@dataclass(frozen=True)
class Login:
    url: str
    token: str = field(repr=False)
    user: str = ""  # this and the repository are unknown for a token in the environment
    repository: str = ""
    folders: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        validate_url(self.url)
        if not re.fullmatch(r"[!-~]{1,200}", self.token):
            raise Refusal("That is not a token. Create one on the server, and give it whole, on one line.")

    @property
    def key(self) -> str:
        """The name of this login's outbox. A stored login keeps it when its token is replaced."""
        return short_hash(self.url, self.user, self.repository or self.token)


def validate_url(url: str) -> str:
    """Return the URL without a final slash, or refuse it if a token may not be sent there."""
    try:
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", url) and not re.search(r"[@?#]", url) and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https") or not parts.hostname:
        raise Refusal("The server's address must look like https://nido.example.com.")
    if parts.scheme == "http" and not is_loopback(url):
        raise Refusal("A token goes over plain http only to this machine. Use the server's https address.")
    return url.rstrip("/")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load_login(checkout: Checkout | None) -> Login | None:
    """Return the login in NIDO_URL and NIDO_TOKEN, or else the stored one, or None.

    NIDO_URL alone changes nothing: a stored token goes only to the server that it was stored for.
    """
    if token := os.environ.get("NIDO_TOKEN", "").strip():
        if not (url := os.environ.get("NIDO_URL", "").strip()):
            raise Refusal("NIDO_TOKEN needs NIDO_URL, the server's address.")
        return Login(validate_url(url), token)
    try:
        return Login(**json.loads((checkout.private_folder / _FILE).read_bytes())) if checkout else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError):
        raise Refusal("The stored login is damaged. Run `nido push --login URL` again.") from None


def store(checkout: Checkout, login: Login) -> None:
    if any(checkout.private_folder.is_relative_to(folder) for folder in checkout.working_folders()):
        raise Refusal("NIDO_HOME is inside this checkout, where a token could be committed. Set it to another folder.")
    write_atomically(make_private_folder(checkout.private_folder) / _FILE, json.dumps(asdict(login)).encode(), 0o600)


def forget(checkout: Checkout) -> None:
    (checkout.private_folder / _FILE).unlink(missing_ok=True)
