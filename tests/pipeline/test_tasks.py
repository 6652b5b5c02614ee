import pytest
from django.utils import timezone

from nido.config.celery import app
from nido.ingest.importer import describe_files, import_files
from nido.pipeline.tasks import sweep
from nido.writeback.models import Delivery
from tests.support.transcripts import corrected


@pytest.fixture
def tasks_run_at_once():
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=True, CELERY_TASK_EAGER_PROPAGATES=True)
    yield
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=False)


def test_the_sweep_finishes_what_no_message_announced(repo, tasks_run_at_once):
    import_files(repo.row, describe_files([corrected().write(repo.inbox)]))

    sweep()
    repo.approve(repo.only_proposal())
    Delivery.objects.update(due=timezone.now())
    sweep()

    assert (repo.checkout.commit_count(), repo.only_pattern().status) == (2, "patched")
