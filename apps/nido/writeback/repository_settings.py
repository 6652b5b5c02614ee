"""Changing a repository's settings and route, and recording the changes in the audit log."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.models import User

from nido.accounts.audit import record_audit_event
from nido.errors import Refusal
from nido.repos.leases import lease
from nido.repos.models import SIDE_REF, Repository
from nido.repos.routes import choose_route
from nido.writeback.deliver import write_lease_name
from nido.writeback.models import NOT_LIVE, Delivery, SideBranch

_RECORDED = (
    "branch timezone threshold language route forge forge_url may_delete webhook_url check_command open_paths folders"
).split()


def update_settings(repository: Repository, by: User | str, **wanted: Any) -> None:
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


def check_nothing_in_flight(repository: Repository) -> None:
    """Refuse while any approval is not live, since it was given for the current branch and route."""
    if Delivery.objects.filter(repository=repository, state__in=NOT_LIVE).exists():
        raise Refusal(f"{repository.name} has approvals that are not live yet. Wait for them, or cancel them first.")


def switch_route(repository: Repository, route: str, *, forge: str = "", forge_url: str = "") -> None:
    with lease(write_lease_name(repository), wait=True):
        if route != repository.route:
            check_nothing_in_flight(repository)
            if repository.clone:
                repository.git.run("update-ref", "-d", SIDE_REF)
            open_branches = SideBranch.objects.filter(repository=repository, state=SideBranch.State.OPEN)
            open_branches.update(state=SideBranch.State.WITHDRAWN)
        choose_route(repository, route, forge=forge, forge_url=forge_url)
        repository.save(update_fields=["route", "url", "clone", "forge", "forge_url"])
