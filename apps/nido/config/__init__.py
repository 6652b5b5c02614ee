"""The Django project: settings, URLs, the Celery app, logging and middleware."""
