from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0002_pushes_and_expiry"),
        ("repos", "0004_reports_and_repairs"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="reader_version",
            field=models.PositiveSmallIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="turn",
            name="copy_kind",
            field=models.CharField(
                blank=True,
                choices=[("", ""), ("fork", "fork"), ("import", "import")],
                db_default="",
                default="",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="duplicate",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Withdrawn only because it repeats another file's turn."
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="fingerprint",
            field=models.BigIntegerField(db_default=0, default=0, help_text="The length and checksum of its text."),
        ),
        migrations.AddField(
            model_name="turn",
            name="history",
            field=models.BigIntegerField(db_default=0, default=0, help_text="A checksum of its file's turns up to it."),
        ),
        migrations.AlterField(
            model_name="turn",
            name="kind",
            field=models.CharField(
                choices=[
                    ("prompt", "prompt"),
                    ("queued", "queued"),
                    ("refusal", "refusal"),
                    ("command", "command"),
                    ("answer", "answer"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["repository", "time"], name="turns_by_time"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(fields=["repository", "fingerprint"], name="turns_by_fingerprint"),
        ),
    ]
