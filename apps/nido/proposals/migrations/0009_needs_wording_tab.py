from typing import Any

from django.db import migrations


def clear_sort_keys(apps: Any, schema_editor: object) -> None:
    """Have the sort keys worked out again, so that proposals without wording move to their own tab."""
    apps.get_model("proposals", "Proposal").objects.filter(state="pending").update(place=b"")


class Migration(migrations.Migration):
    dependencies = [("proposals", "0008_help_texts")]

    operations = [migrations.RunPython(clear_sort_keys, migrations.RunPython.noop)]
