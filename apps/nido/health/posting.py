"""Post due reports to their webhooks. A failure is stored on the report, and shown on its page."""

import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from nido.health.models import Report
from nido.health.reports import report_url
from nido.health.webhooks import WebhookError, build_payload, get_webhook_url, post
from nido.repos.leases import LeaseBusy, lease

_MAX_ATTEMPTS, _MAX_SLEEP_SECONDS = 5, 10


def post_due_reports() -> None:
    for report in Report.objects.filter(post_due__lte=timezone.now()).select_related("repository").reverse():
        with suppress(LeaseBusy), lease(f"post {report.pk}"):
            report.refresh_from_db()
            if report.post_due and report.post_due <= timezone.now():
                _post(report)


def _post(report: Report) -> None:
    while url := get_webhook_url(report.repository):
        report.post_attempts += 1
        try:
            post(url, build_payload(url, report.markdown, report_url(report)))
        except WebhookError as failure:
            pause = failure.retry_after if report.post_attempts < _MAX_ATTEMPTS else None
            if pause is not None and pause <= _MAX_SLEEP_SECONDS:
                time.sleep(pause)
                continue
            report.post_error = failure.reason
            report.post_due = None if pause is None else timezone.now() + timedelta(seconds=pause)
        else:
            report.posted, report.post_error, report.post_due = timezone.now(), "", None
        break
    else:
        report.post_due = None
    report.save()
