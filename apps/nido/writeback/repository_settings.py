"""Changing a repository's settings and route, and recording the changes in the audit log."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.models import User

from nido.accounts.audit import record_audit_event
from nido.repos.models import Repository
from nido.writeback.route_change import switch_route

_RECORDED = (
    "branch timezone threshold language route forge forge_url may_delete webhook_url check_command open_paths folders"
).split()


def configure(repository: Repository, by: User | str, **wanted: Any) -> None:
    before = settings_of(repository)
    route, forge = wanted.pop("route", repository.route), wanted.pop("forge", repository.forge)
    forge_url = wanted.pop("forge_url", "")
    if forge_url or (route, forge) != (repository.route, repository.forge):
        switch_route(repository, route, forge=forge, forge_url=forge_url)
    Repository.objects.filter(pk=repository.pk).update(**wanted)
    repository.evidence_changed()  # verdicts follow the threshold, and days the time zone
    repository.refresh_from_db()
    record_changes(repository, before, by)


def settings_of(repository: Repository) -> dict[str, Any]:
    return {name: getattr(repository, name) for name in _RECORDED}


def record_changes(repository: Repository, before: dict[str, Any], by: User | str) -> None:
    for name, value in settings_of(repository).items():
        if value != before[name]:
            # A webhook's address is a secret, apart from its host.
            old, new = (urlsplit(v).hostname if name == "webhook_url" else v for v in (before[name], value))
            record_audit_event(by, repository, "setting changed", f"{name}: {old!r} to {new!r}")
