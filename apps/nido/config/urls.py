"""The root URLs: the API and the dashboard."""

from django.urls import include, path

urlpatterns = [path("api/v1/", include("nido.api.urls")), path("", include("nido.dashboard.urls"))]
