"""Routes of version 1 of the API. A change that would break an older client needs a new version."""

from django.urls import path

from nido.api import views

urlpatterns = [
    path("status", views.status, name="api-status"),
    path("uploads", views.uploads, name="api-uploads"),
    path("feedback/next", views.next_batch, name="api-feedback-next"),
    path("feedback/submit", views.submit, name="api-feedback-submit"),
    path("feedback/report", views.report, name="api-feedback-report"),
]
