from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("proposals", "0007_queue_places"),
    ]

    operations = [
        migrations.AlterField(
            model_name="decision",
            name="recurrence",
            field=models.PositiveBigIntegerField(help_text="The pattern's recurrence at that time."),
        ),
        migrations.AlterField(
            model_name="decision",
            name="verdict_reason",
            field=models.TextField(help_text="The reason that the reviewer saw."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="chore",
            field=models.CharField(blank=True, help_text="The remedy, if the proposal has no pattern.", max_length=20),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="details",
            field=models.JSONField(default=dict, help_text="Extra data; see `Details`."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="guard",
            field=models.JSONField(default=dict, help_text="The guard form's fields; `complete_guard` adds the rest."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="logged_rule",
            field=models.TextField(blank=True, help_text="A structural fix from a log, usable without changes."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="place",
            field=models.BinaryField(default=b"", help_text="The queue's sort key. Cleared when it is out of date."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="placed_as_of",
            field=models.DateField(help_text="The day from which the sort key measures age.", null=True),
        ),
    ]
