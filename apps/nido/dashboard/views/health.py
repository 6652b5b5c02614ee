"""The Health page, the lists behind its numbers, and the morning reports."""

from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from nido.dashboard.access import visible_repositories
from nido.dashboard.chart import build_chart
from nido.dashboard.pages import paginate, render_page, with_repository
from nido.health.models import Report
from nido.health.next_steps import next_steps
from nido.health.overview import Overview, build_overview
from nido.health.rows import LISTINGS
from nido.health.weekly import FEW_TURNS, SMALL_SAMPLE
from nido.repos.models import Repository

_WEEKS_CHARTED = 26


@require_safe
@with_repository
def health_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    figures, context = _overview_context(request, repository)
    if figures:
        shown = figures.weeks[-_WEEKS_CHARTED:]
        context |= {"now": figures.week, "weeks": shown[::-1], "chart": build_chart(shown)}
        context |= {"small": SMALL_SAMPLE, "few_turns": FEW_TURNS}
        context |= {"tasks": [] if figures.next_monday else next_steps(figures.scope.repositories, figures)}
    context |= {"report": Report.objects.filter(repository=repository).defer("content", "markdown").first()}
    return render_page(request, repository, "health/health.html", context)


@require_safe
@with_repository
def rows_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    (figures, context), listing = _overview_context(request, repository), LISTINGS.get(request.GET.get("of", ""))
    if not (figures and listing):
        raise Http404
    found = paginate(request, listing.items(figures.scope))
    context |= {"title": listing.title, "found": found, "rows": [listing.row(item) for item in found]}
    return render_page(request, repository, "health/rows.html", context)


@require_safe
@with_repository
def report_list(request: HttpRequest, repository: Repository) -> HttpResponse:
    return _render_report(request, repository, Report.objects.filter(repository=repository).first())


@require_safe
def report_page(request: HttpRequest, report_id: int) -> HttpResponse:
    report = get_object_or_404(Report.objects.select_related("repository"), pk=report_id)
    match request.GET.get("format"):
        case "md":
            return HttpResponse(report.markdown, content_type="text/plain; charset=utf-8")
        case "json":
            return JsonResponse(report.content)
    return _render_report(request, report.repository, report)


def _render_report(request: HttpRequest, repository: Repository, report: Report | None) -> HttpResponse:
    others = Report.objects.filter(repository=repository).defer("content", "markdown")
    context = {"report": report, "found": paginate(request, others, 14)}
    return render_page(request, repository, "health/report.html", context)


def _overview_context(request: HttpRequest, repository: Repository) -> tuple[Overview | None, dict[str, Any]]:
    day, wants_all = None, "all" in request.GET
    with suppress(ValueError):
        day = date.fromisoformat(request.GET.get("week", ""))
    real = [each for each in visible_repositories(request) if not each.is_demo]
    figures = build_overview((real if wants_all else []) or [repository], day, allow_stale=True)
    scope = urlencode({"repo": repository.name} | ({"all": "1"} if wants_all else {}))
    return figures, {"figures": figures, "scope_query": scope, "wants_all": wants_all, "has_several": len(real) > 1}
