from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("failures", "0008_queue_places"),
    ]

    operations = [
        migrations.AddField(
            model_name="batch",
            name="subject",
            field=models.JSONField(
                default=dict, help_text="What a task other than the judge asked about. Ids, never text."
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="task",
            field=models.CharField(db_default="judge", default="judge", max_length=20),
        ),
    ]
