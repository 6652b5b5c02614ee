"""The first page: name a repository, or try the demo."""

from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from nido.accounts.audit import record_audit_event
from nido.dashboard.access import SERVER_ADMIN, current_user, requires_role
from nido.dashboard.forms import RepositoryForm
from nido.dashboard.pages import repository_url, require_get_or_post
from nido.demo.builder import create_demo
from nido.errors import Refusal
from nido.repos.models import Repository
from nido.repos.registration import get_or_add_repository


@require_get_or_post
@requires_role(SERVER_ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    form = RepositoryForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            repository = get_or_add_repository(form.cleaned_data["path"], notify=partial(messages.info, request))
            record_audit_event(current_user(request), repository, "repository added", repository.url or repository.path)
            return redirect(repository_url("queue", repository))
        except Refusal as refusal:
            form.add_error("path", str(refusal))
    context = {"form": form, "repositories": Repository.objects.all()}
    return render(request, "team/add_repository.html", context, status=400 if form.errors else 200)


@require_POST
@requires_role(SERVER_ADMIN)
def demo(request: HttpRequest) -> HttpResponse:
    return redirect(repository_url("queue", create_demo()))
