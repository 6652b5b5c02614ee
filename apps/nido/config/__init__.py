"""Settings, routes, the Celery app and the `nido` command."""
