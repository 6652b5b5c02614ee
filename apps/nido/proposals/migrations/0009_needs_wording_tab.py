from typing import Any

from django.db import migrations


def clear_sort_keys(apps: Any, schema_editor: object) -> None:
    """Clear the sort keys of proposals without a rule, so that they move to their own tab."""
    apps.get_model("proposals", "Proposal").objects.filter(state="pending", rule="").update(place=b"")


class Migration(migrations.Migration):
    dependencies = [("proposals", "0008_help_texts")]

    operations = [migrations.RunPython(clear_sort_keys, migrations.RunPython.noop)]
