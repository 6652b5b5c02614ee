"""A person's corrections to a pattern and its evidence."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from nido.accounts.audit import record_audit_event
from nido.dashboard.access import current_user
from nido.dashboard.forms import AmendmentForm
from nido.dashboard.pages import redirect_within_site, repository_url, show_refusal
from nido.errors import Refusal
from nido.failures import amendments, undo_log
from nido.failures.models import Amendment, Pattern
from nido.pipeline.tasks import analyse_after_amendment


@require_POST
def amend(request: HttpRequest, pattern_id: int) -> HttpResponse:
    pattern = get_object_or_404(Pattern.objects.select_related("repository"), pk=pattern_id)
    with show_refusal(request):
        messages.success(request, f"{_apply_amendment(request, pattern, AmendmentForm(request.POST)).summary}.")
    analyse_after_amendment(pattern.repository)
    return redirect(pattern)


@require_POST
def undo(request: HttpRequest, amendment_id: int) -> HttpResponse:
    amendment = get_object_or_404(Amendment.objects.select_related("repository"), pk=amendment_id)
    with show_refusal(request):
        undo_log.undo(amendment)
        record_audit_event(
            current_user(request), amendment.repository, "amendment undone", f"the one of {amendment.time:%F %T}"
        )
    analyse_after_amendment(amendment.repository)
    return redirect_within_site(request.POST.get("next", ""), default=repository_url("history", amendment.repository))


def _apply_amendment(request: HttpRequest, pattern: Pattern, form: AmendmentForm) -> Amendment:
    reviewer, data = current_user(request), form.clean_or_refuse()
    match data["action"]:
        case "rename":
            return amendments.rename(pattern, data["text"], reviewer)
        case "dismiss" | "restore" as action:
            return amendments.dismiss(pattern, reviewer, dismissed=action == "dismiss")
        case "merge" if data["other"]:
            return amendments.merge(pattern, data["other"], reviewer)
        case "move" if data["other"]:
            return amendments.move(pattern, data["occurrences"], data["other"], reviewer)
        case "split":
            return amendments.move(pattern, data["occurrences"], None, reviewer)
        case "deny":
            return amendments.mark_not_a_correction(pattern, data["occurrences"], reviewer)
        case "set-aside" if data["occurrences"]:
            return amendments.ignore_claim(pattern, data["occurrences"][0], data["text"], reviewer)
        case "add" if data["text"]:
            day = data["day"] or timezone.localdate(timezone=pattern.repository.zone)
            return amendments.add_evidence(pattern, data["text"], day, reviewer)
    raise Refusal("Pick the other pattern first." if data["action"] in ("merge", "move") else "Fill in the form first.")
