"""Registering a repository: a checkout on this machine, or a URL that Nido clones."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import tzlocal

from nido.errors import Refusal
from nido.repos.clones import catch_up, make_clone
from nido.repos.git import Git, GitError
from nido.repos.models import Repository, Route

_URL = re.compile(r"(?:https?|ssh|file)://[^\s-]|[\w.]+@\w[\w.-]*:[^\s-]")
_MAX_NAME = 100


def add_repository(location: str, name: str, *, branch: str = "", timezone: str = "") -> Repository:
    """Adding the same repository under the same name again only updates its branch and time zone."""
    if not name.strip() or len(name) > _MAX_NAME or not name.isprintable():
        raise Refusal(f"A repository's name needs 1 to {_MAX_NAME} printable characters.")
    if timezone and not is_zone(timezone):
        raise Refusal(f"{timezone} is not a time zone; use a name such as Asia/Tokyo.")
    url = remote_url(location)
    path = None if url else checkout_root(location)
    repository = Repository.objects.filter(name=name).first()
    if repository is None:
        folder = str(path or make_clone(url, branch))
        remote = {"url": url, "clone": folder, "route": Route.PUSH} if url else {}
        repository = Repository(name=name, path=folder, timezone=_local_zone(), **remote)
    elif repository.path != str(path) if path else repository.url != url:
        raise Refusal(f"The name {name} is taken by {repository.url or repository.path}; choose another.")
    if repository.pk and repository.clone and branch not in ("", repository.branch):
        repository.branch = branch
        catch_up(repository)  # which gives the clone that branch, if the remote has it
    repository.branch = _checked_branch(repository.git, branch) if branch or not repository.pk else repository.branch
    repository.timezone = timezone or repository.timezone
    repository.save()
    repository.evidence_changed()  # days and weeks follow the time zone
    return repository


def open_location(location: str) -> Repository:
    """A checkout or a URL, registered under the last part of its name if it is new."""
    if not (url := remote_url(location)):
        return open_checkout(location)
    name = re.split(r"[/:]", url.rstrip("/").removesuffix(".git"))[-1] or "repository"
    return Repository.objects.filter(url=url).first() or add_repository(url, unused_name(name))


def open_checkout(location: str) -> Repository:
    """The repository at this path, registered under its folder's name if it is new."""
    root = checkout_root(location)
    if known := Repository.objects.filter(path=str(root)).first():
        return known
    return add_repository(str(root), unused_name(root.name))


def unused_name(wanted: str) -> str:
    names = (wanted[:90] + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(name for name in names if not Repository.objects.filter(name=name).exists())


def find_repository(name: str) -> Repository:
    if repository := Repository.objects.filter(name=name).first():
        return repository
    known = ", ".join(Repository.objects.values_list("name", flat=True))
    hint = f"Known: {known}." if known else "Register one with `nido repo add PATH --name NAME`."
    raise Refusal(f"No repository is named {name}. {hint}")


def tidied_patterns(patterns: list[str]) -> list[str]:
    return list(dict.fromkeys(pattern.strip() for pattern in patterns if pattern.strip()))


def checkout_root(location: str) -> Path:
    path = _expanded(location)
    if not os.path.isdir(path):
        raise Refusal(f"{location} {'is not a folder' if os.path.lexists(path) else 'does not exist'}.")
    try:
        return Path(Git(path).text("rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        if "not a git repository" in str(error) or "work tree" in str(error):
            raise Refusal(f"{location} is not a git repository.") from None
        raise


def _expanded(location: str) -> Path:
    return Path(os.path.expanduser(location))


def remote_url(location: str) -> str:
    """The URL to clone, or nothing for a checkout. A bare repository has no working tree, so it is a remote."""
    if _URL.match(location):
        with suppress(ValueError):
            parts = urlsplit(location)
            if parts.password or (parts.username and parts.scheme.startswith("http")):
                raise Refusal("Leave credentials out of the URL; Nido uses git's credential helper.")
        return location
    with suppress(GitError):
        if Git(_expanded(location)).text("rev-parse", "--is-bare-repository") == "true":
            return str(_expanded(location).resolve())
    return ""


def _checked_branch(git: Git, wanted: str) -> str:
    current = git.text("branch", "--show-current")
    if wanted and wanted != current and not git.tip(wanted):
        raise Refusal(f"{git.directory} has no branch {wanted}.")
    if branch := wanted or current or next((usual for usual in ("main", "master") if git.tip(usual)), ""):
        return branch
    raise Refusal(f"{git.directory} is on no branch; name one with --branch.")


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _local_zone() -> str:
    with suppress(KeyError, ValueError, OSError):
        if (name := tzlocal.get_localzone_name()) and is_zone(name):
            return name
    return "UTC"
