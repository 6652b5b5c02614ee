"""What every page of a repository shares: which repository it is, and the frame around it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django_htmx.middleware import HtmxDetails

from nido.accounts.models import Role
from nido.dashboard.access import check_role, reviewer_of, role_of, visible_repositories
from nido.dashboard.frame import frame_of
from nido.repos.models import Repository


class HtmxRequest(HttpRequest):
    htmx: HtmxDetails  # set by django-htmx's middleware


def with_repository(view: Callable[[HtmxRequest, Repository], HttpResponse]) -> Callable[..., HttpResponse]:
    """Pass the view the repository that `?repo=` names, else the one last looked at, if the person's role allows."""

    @wraps(view)
    def wrapper(request: HtmxRequest) -> HttpResponse:
        repositories = visible_repositories(request)
        name = request.GET.get("repo")
        chosen = next((r for r in repositories if r.name == (name or request.session.get("repo"))), None)
        if name and not chosen:
            raise Http404
        if not repositories:
            return (
                redirect("add-repository") if request.user.is_superuser else render(request, "team/no_repository.html")
            )
        check_role(request, view, (chosen or repositories[0]).pk)
        return view(request, chosen or repositories[0])

    return wrapper


def page(
    request: HttpRequest, repository: Repository, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    if request.session.get("repo") != repository.name:
        request.session["repo"] = repository.name
    timezone.activate(repository.zone)
    frame = frame_of(repository, reviewer_of(request)) | {
        "repositories": visible_repositories(request),
        "can_review": role_of(request, repository.pk) >= Role.REVIEWER,
        "is_admin": role_of(request, repository.pk) >= Role.ADMIN,
    }
    return render(request, template, frame | context, status=status)


def url_for(route: str, repository: Repository) -> str:
    return reverse(route, query={"repo": repository.name})


def address_of(request: HttpRequest) -> str:
    return str(settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"))
