"""The weekly page."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from nido.dashboard.chart import chart_of
from nido.dashboard.pages import page, with_repository
from nido.health.ratio import change_in_points
from nido.health.weekly import weekly_figures
from nido.repos.models import Repository

_WEEKS_CHARTED = 52


@require_safe
@with_repository
def health_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    weeks = weekly_figures(repository)
    if not weeks:
        return page(request, repository, "health.html", {})
    context = {
        "weeks": weeks[::-1],
        "now": weeks[-1],
        "change": change_in_points(weeks),
        "chart": chart_of(weeks[-_WEEKS_CHARTED:]),
    }
    return page(request, repository, "health.html", context)
