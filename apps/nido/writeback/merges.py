"""Following the commits on side branches: each becomes live, is made again, or goes back for review."""

from collections.abc import Sequence

from nido.repos import clones
from nido.repos.models import Repository
from nido.writeback import completion
from nido.writeback.commit_search import contains_change, find_commit_by_content, find_commit_by_trailer
from nido.writeback.models import NOT_LIVE, Delivery, SideBranch

State = SideBranch.State


def update_side_branch_deliveries(repository: Repository) -> None:
    """Update the deliveries on side branches from the last fetch and the last known state of their requests."""
    git, noun = repository.git, repository.request_noun
    rows = Delivery.objects.filter(repository=repository, state__in=NOT_LIVE, side_branch__isnull=False)
    deliveries = list(rows.exclude(commit="").select_related("side_branch", "revision").order_by("pk"))
    target = git.tip(repository.branch)
    merged = {delivery.pk: find_commit_by_content(delivery, target) for delivery in deliveries}
    for position, delivery in enumerate(deliveries):
        side = delivery.side_branch
        assert side
        if commit := merged[delivery.pk] or _find_replacing_commit(delivery, deliveries[position + 1 :], merged):
            completion.mark_live(delivery, commit)
        elif delivery.cancelled_by_id or side.state in (State.OPEN, State.WITHDRAWN):
            continue
        elif side.state == State.CLOSED and _was_in_request(delivery, side):
            completion.return_for_review(delivery, f"Its {noun} was closed without being merged.")
        elif delivery.state != Delivery.State.COMMITTED:
            continue
        elif _was_pushed_after_merge(delivery, side):
            completion.requeue(delivery, f"The {noun} was merged just before this reached it; it gets a new one.")
        elif git.contains(target, side.merge_commit or side.head):
            completion.return_for_review(
                delivery, f"Its {noun} was merged, but {repository.branch} lacks the approved lines."
            )


def _was_in_request(delivery: Delivery, side: SideBranch) -> bool:
    return delivery.state == Delivery.State.COMMITTED or delivery.repository.git.contains(side.head, delivery.commit)


def _was_pushed_after_merge(delivery: Delivery, side: SideBranch) -> bool:
    git = delivery.repository.git
    if not git.has_commit(side.head) or find_commit_by_trailer(delivery, side.head):
        return False
    return git.contains(delivery.commit, side.head) or git.contains(
        clones.remote_tip(delivery.repository, side.name), delivery.commit
    )


def _find_replacing_commit(delivery: Delivery, later: Sequence[Delivery], merged: dict[int, str | None]) -> str | None:
    """Return the merged commit of a later approval in the same request that replaced this rule. A squash hides it."""
    own = delivery.change.shown[0]
    for other in later:
        replaces = any(
            f.path == own.path and contains_change(own, f.before) and not contains_change(own, f.after)
            for f in other.change.files
        )
        if replaces and other.side_branch_id == delivery.side_branch_id and merged[other.pk]:
            return merged[other.pk]
    return None
