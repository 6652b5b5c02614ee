"""A person's corrections to a pattern and its evidence."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from nido.accounts.audit import audit
from nido.dashboard.access import reviewer_of
from nido.dashboard.forms import AmendmentForm
from nido.dashboard.pages import url_for
from nido.errors import Refusal
from nido.failures import amendments, undo_log
from nido.failures.models import Amendment, Pattern
from nido.pipeline.tasks import analyse_amendment


@require_POST
def amend(request: HttpRequest, pattern_id: int) -> HttpResponse:
    pattern = get_object_or_404(Pattern.objects.select_related("repository"), pk=pattern_id)
    try:
        messages.success(request, f"{_apply(request, pattern, AmendmentForm(request.POST)).summary}.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    analyse_amendment(pattern.repository)
    return redirect(pattern)


@require_POST
def undo(request: HttpRequest, amendment_id: int) -> HttpResponse:
    amendment = get_object_or_404(Amendment.objects.select_related("repository"), pk=amendment_id)
    try:
        undo_log.undo(amendment)
        audit(reviewer_of(request), amendment.repository, "amendment undone", f"the one of {amendment.time:%F %T}")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    analyse_amendment(amendment.repository)
    back = request.POST.get("next", "")
    return redirect(
        back
        if back[:1] == "/" and url_has_allowed_host_and_scheme(back, None)
        else url_for("history", amendment.repository)
    )


def _apply(request: HttpRequest, pattern: Pattern, form: AmendmentForm) -> Amendment:
    reviewer, given = reviewer_of(request), form.checked()
    match given["action"]:
        case "rename":
            return amendments.rename(pattern, given["text"], reviewer)
        case "dismiss" | "restore" as action:
            return amendments.dismiss(pattern, reviewer, dismissed=action == "dismiss")
        case "merge" if given["other"]:
            return amendments.merge(pattern, given["other"], reviewer)
        case "move" if given["other"]:
            return amendments.move(pattern, given["occurrences"], given["other"], reviewer)
        case "split":
            return amendments.move(pattern, given["occurrences"], None, reviewer)
        case "deny":
            return amendments.deny(pattern, given["occurrences"], reviewer)
        case "set-aside" if given["occurrences"]:
            return amendments.set_claim_aside(pattern, given["occurrences"][0], given["text"], reviewer)
        case "add" if given["text"]:
            day = given["day"] or timezone.localdate(timezone=pattern.repository.zone)
            return amendments.add_evidence(pattern, given["text"], day, reviewer)
    raise Refusal(
        "Pick the other pattern first." if given["action"] in ("merge", "move") else "Fill in the form first."
    )
