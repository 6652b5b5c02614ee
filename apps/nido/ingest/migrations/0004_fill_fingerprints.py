"""Give each stored turn the fingerprint by which a later copy finds it, even if its file is gone."""

from typing import Any
from zlib import crc32

from django.db import migrations


def fill_fingerprints(apps: Any, schema_editor: Any) -> None:
    turns = apps.get_model("ingest", "Turn").objects.exclude(source__format="hand").values_list("text", "pk")
    rows = [(len(text.encode()) << 32 | crc32(text.encode()), pk) for text, pk in turns.iterator()]
    with schema_editor.connection.cursor() as cursor:
        cursor.executemany("UPDATE ingest_turn SET fingerprint = %s WHERE id = %s", rows)


class Migration(migrations.Migration):
    dependencies = [("ingest", "0003_duplicate_turns")]

    operations = [migrations.RunPython(fill_fingerprints, migrations.RunPython.noop)]
