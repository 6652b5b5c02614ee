"""Deliveries. The rows are the work list; a task only wakes a worker up to look at it."""

from datetime import timedelta

from django.db import models

from nido.proposals.models import Decision, Revision
from nido.repos.models import Repository

UNDO_TIME = timedelta(seconds=5)


class Delivery(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        WRITING = "writing"
        WAITING = "waiting"  # for something in the repository to change; `detail` says what
        DELIVERED = "delivered"
        RETURNED = "returned"  # the target changed, so the proposal is back for review
        UNDONE = "undone"

    repository = models.ForeignKey(Repository, models.PROTECT)
    decision = models.OneToOneField(Decision, models.PROTECT, related_name="delivery")
    revision = models.OneToOneField(Revision, models.PROTECT)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    detail = models.TextField(blank=True)
    due = models.DateTimeField()
    commit = models.CharField(max_length=64, blank=True, help_text="Saved before the branch moves to it.")

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="a_delivery_has_its_commit", condition=~models.Q(state="delivered") | ~models.Q(commit="")
            )
        ]

    @property
    def can_be_undone(self) -> bool:
        return self.state in UNFINISHED and not self.commit


UNFINISHED = (Delivery.State.QUEUED, Delivery.State.WRITING, Delivery.State.WAITING)
