"""Reads settings from environment variables. The error for a wrong value names its variable."""

import os
import re
import secrets
import shlex
import tempfile
from contextlib import suppress
from datetime import time
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import platformdirs
from django.core.exceptions import ImproperlyConfigured


def create_data_folder() -> Path:
    try:
        path = Path(os.environ.get("NIDO_HOME") or platformdirs.user_data_dir("nido")).expanduser().resolve()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:
        raise ImproperlyConfigured(f"NIDO_HOME must be a folder that Nido can write to: {error}") from None
    return path


def read_secret(variable: str) -> str:
    """Return the variable's value, or the content of the file that `<variable>_FILE` names."""
    value, path = os.environ.get(variable, "").strip(), os.environ.get(f"{variable}_FILE", "").strip()
    if value and path:
        raise ImproperlyConfigured(f"Set {variable} or {variable}_FILE, not both.")
    try:
        return Path(path).read_text(encoding="utf-8").strip() if path else value
    except (OSError, ValueError):
        raise ImproperlyConfigured(f"{variable}_FILE must name a text file that Nido can read.") from None


def read_secret_key(folder: Path) -> str:
    """Return NIDO_SECRET_KEY, or else the key in the data folder, which the first run creates."""
    if given := read_secret("NIDO_SECRET_KEY"):
        if len(given) < 50 or len(set(given)) < 5:
            raise ImproperlyConfigured("NIDO_SECRET_KEY must be at least 50 random characters.")
        return given
    path = folder / "secret-key"
    try:
        if not path.exists():
            # A hard link never overwrites, so two first runs at once get the same complete key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as temporary, suppress(FileExistsError):
                temporary.write(secrets.token_urlsafe(50))
                temporary.flush()
                os.link(temporary.name, path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"NIDO_HOME must be a folder that Nido can write to: {error}") from None


def read_database(folder: Path) -> dict[str, Any]:
    if url := read_url("DATABASE_URL", "postgres", "postgresql"):
        try:
            config = dict(dj_database_url.parse(url, conn_max_age=60, conn_health_checks=True))
        except ValueError:
            config = {}
        if not config.get("NAME"):
            raise ImproperlyConfigured("DATABASE_URL must look like postgres://user:password@host/database.")
        return config | {"OPTIONS": {"connect_timeout": 10, **config.get("OPTIONS", {})}}  # type: ignore[dict-item]
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "nido.sqlite3",
        # A command and a server share the file: writers queue up instead of failing, and never block readers.
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": "PRAGMA journal_mode=WAL"},
    }


def read_names(variable: str) -> list[str]:
    listed = [name.strip() for name in os.environ.get(variable, "").split(",") if name.strip()]
    if any("/" in name or " " in name for name in listed):
        raise ImproperlyConfigured(f"{variable} must be names separated by commas, with no slash or space.")
    return listed


def read_tokens(variable: str) -> dict[str, str]:
    pairs = [pair.strip().partition("=") for pair in re.split("[,\n]", read_secret(variable)) if pair.strip()]
    if not all(re.fullmatch(r"[\w.:-]+", host) and re.fullmatch(r"[!-~]+", token) for host, _, token in pairs):
        raise ImproperlyConfigured(f"{variable} must be HOST=TOKEN pairs separated by commas.")
    return {host.lower(): token for host, _, token in pairs}


def read_choice(variable: str, default: str, *others: str) -> str:
    value = os.environ.get(variable, "").strip() or default
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{variable} must be one of: {', '.join(filter(None, (default, *others)))}.")
    return value


def read_choices(variable: str, *choices: str) -> frozenset[str]:
    chosen = frozenset(filter(None, map(str.strip, os.environ.get(variable, "").split(","))))
    if not chosen <= set(choices):
        raise ImproperlyConfigured(f"{variable} must be some of these, separated by commas: {', '.join(choices)}.")
    return chosen


def read_time_of_day(variable: str, *, default: str) -> time:
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", os.environ.get(variable, "").strip() or default)):
        raise ImproperlyConfigured(f"{variable} must be a time of day in UTC, such as {default}.")
    return time(int(found[1]), int(found[2]))


def read_origin(variable: str) -> str:
    """Return a URL as a browser's Origin header has it: in lower case, and without the default port."""
    if not (url := read_url(variable, "https", "http")):
        return ""
    parts = urlsplit(url.lower())
    if not parts.hostname or "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment:
        raise ImproperlyConfigured(f"{variable} must be an address with no path, such as https://nido.example.org.")
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def read_networks(variable: str, *, default: str) -> list[IPv4Network | IPv6Network]:
    listed = os.environ.get(variable, "").strip() or default
    try:
        return [ip_network(network.strip(), strict=False) for network in listed.split(",")]
    except ValueError:
        raise ImproperlyConfigured(f"{variable} must be addresses or ranges, separated by commas.") from None


def read_command(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise ImproperlyConfigured(f"{variable} must be a command: {error}.") from None


def read_number(variable: str, *, default: int, maximum: int) -> int:
    value = os.environ.get(variable, "").strip() or str(default)
    if not value.isdecimal() or not 0 < int(value) <= maximum:
        raise ImproperlyConfigured(f"{variable} must be a number from 1 to {maximum}.")
    return int(value)


def read_judge() -> dict[str, Any]:
    """Return how to reach the model. No page can set this, so none can redirect a key or start a program."""
    url, anthropic_key = read_url("NIDO_JUDGE_URL", "https", "http"), read_secret("ANTHROPIC_API_KEY")
    kind = read_choice("NIDO_JUDGE", "", "anthropic", "openai", "command", "claude", "codex")
    kind = kind or ("anthropic" if anthropic_key else "")
    required = {"openai": ["NIDO_JUDGE_URL", "NIDO_JUDGE_MODEL"], "command": ["NIDO_JUDGE_COMMAND"]}.get(kind, [])
    for variable in required:
        if not os.environ.get(variable):
            raise ImproperlyConfigured(f"NIDO_JUDGE={kind} requires {variable}.")
    key = read_secret("NIDO_JUDGE_KEY")
    if kind == "anthropic" and not key:  # a gateway that was set for ANTHROPIC_API_KEY must get no other key
        key, url = anthropic_key, url or os.environ.get("ANTHROPIC_BASE_URL", "")
    return {
        "kind": kind,
        "model": os.environ.get("NIDO_JUDGE_MODEL", ""),
        "base_url": url,
        "api_key": key,
        "command": os.environ.get("NIDO_JUDGE_COMMAND", ""),
    }


def read_url(variable: str, *schemes: str) -> str:
    url = read_secret(variable)
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        is_valid = False
    if url and not is_valid:  # the value is not repeated: it may hold a password
        raise ImproperlyConfigured(f"{variable} must be a URL that begins with {schemes[0]}://.")
    return url
