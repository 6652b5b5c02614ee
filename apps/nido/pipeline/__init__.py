"""The Celery tasks that chain the stages."""
