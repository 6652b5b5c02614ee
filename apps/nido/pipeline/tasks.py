"""The Celery tasks. Each takes ids, looks at the rows to see what is due, and is safe to run twice."""

import logging
from collections.abc import Callable

from celery import shared_task
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from kombu.exceptions import OperationalError

from nido.pipeline.analysis import analyse
from nido.repos.errors import Refusal
from nido.repos.models import Repository
from nido.writeback.deliver import deliver_due, refresh_clone, unfinished
from nido.writeback.models import Delivery

logger = logging.getLogger(__name__)


@shared_task
def analyse_repository(repository_id: int) -> None:
    analyse(Repository.objects.get(pk=repository_id))


@shared_task
def deliver_approvals(repository_id: int) -> None:
    repository = Repository.objects.get(pk=repository_id)
    deliver_due(repository)
    analyse(repository)


@shared_task
def sweep() -> None:
    """Find whatever a lost message, a crash or a wait left undone."""
    for repository_id in set(unfinished().filter(due__lte=timezone.now()).values_list("repository", flat=True)):
        deliver_approvals.delay(repository_id)
    for repository in Repository.objects.filter(analysed_version__lt=F("evidence_version")):
        analyse_repository.delay(repository.pk)


@shared_task
def refresh_clones() -> None:
    for repository in Repository.objects.exclude(url=""):
        try:
            refresh_clone(repository)
        except Refusal as refusal:
            logger.warning("%s could not be fetched: %s", repository.name, refusal)


def request_analysis(repository: Repository) -> None:
    _wake(lambda: analyse_repository.delay(repository.pk))


def request_delivery(delivery: Delivery) -> None:
    _wake(lambda: deliver_approvals.apply_async((delivery.repository_id,), eta=delivery.due))


def _wake(send: Callable[[], object]) -> None:
    def attempt() -> None:
        try:
            send()
        except OperationalError:
            logger.warning("The broker in REDIS_URL cannot be reached. The work is saved, and waits for the sweep.")

    transaction.on_commit(attempt)
