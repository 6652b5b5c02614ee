from django.db import migrations, models

import nido.repos.models


class Migration(migrations.Migration):
    dependencies = [
        ("repos", "0004_reports_and_repairs"),
    ]

    operations = [
        # Existing repositories get 0, so that their text is redacted again. New ones get the current version.
        migrations.AddField(
            model_name="repository",
            name="redaction_version",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="repository",
            name="redaction_version",
            field=models.PositiveSmallIntegerField(
                default=nido.repos.models.current_redaction_version,
                help_text="All its stored text has been through this version of the redaction.",
            ),
        ),
    ]
