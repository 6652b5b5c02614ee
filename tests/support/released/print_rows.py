"""Prints every row of the database as JSON: {model: {primary key: {column: value}}}."""

import json

import django
from django.apps import apps

django.setup()
tables = {}
for model in apps.get_models(include_auto_created=True):
    if model._meta.label not in ("sessions.Session", "repos.Lease"):  # which backups leave out
        tables[model._meta.label] = {str(row[model._meta.pk.attname]): row for row in model._base_manager.values()}
print(json.dumps(tables, default=lambda value: value.hex() if isinstance(value, bytes) else str(value)))
