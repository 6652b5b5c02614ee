"""From stored evidence to proposals."""

from contextlib import suppress

from nido.failures.occurrences import find_occurrences
from nido.failures.recount import occurrences_by_pattern, recount
from nido.failures.regroup import regroup
from nido.proposals.drafts import refresh_proposals
from nido.repos.leases import Busy, lease
from nido.repos.models import Repository


def analyse(repository: Repository, *, wait: bool = False) -> None:
    """Run until nothing is due. Without `wait`, leave it to whoever is already at it."""
    repository.refresh_from_db()
    if not repository.analysis_is_due:
        return
    with suppress(Busy), lease(f"analyse {repository.pk}", wait=wait) as keep_alive:
        repository.refresh_from_db()
        while repository.analysis_is_due:
            find_occurrences(repository, keep_alive)
            regroup(repository)
            keep_alive()
            occurrences = occurrences_by_pattern(repository)
            recount(repository, occurrences)
            refresh_proposals(repository, occurrences)
            Repository.objects.filter(pk=repository.pk).update(analysed_version=repository.evidence_version)
            repository.refresh_from_db()
