"""Changing where a repository's approvals go, which is safe only while none is half-way there."""

from nido.errors import Refusal
from nido.repos.leases import lease
from nido.repos.models import SIDE_REF, Repository
from nido.repos.routes import choose_route
from nido.writeback.deliver import write_lease_name
from nido.writeback.models import NOT_LIVE, Delivery, SideBranch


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
