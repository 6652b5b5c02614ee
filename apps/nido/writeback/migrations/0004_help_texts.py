import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("writeback", "0003_fill_saga"),
    ]

    operations = [
        migrations.AlterField(
            model_name="delivery",
            name="attempts",
            field=models.PositiveSmallIntegerField(default=0, help_text="The number of failed attempts."),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="base",
            field=models.CharField(
                blank=True, help_text="The search for its commit starts after this one.", max_length=64
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="outages",
            field=models.PositiveSmallIntegerField(default=0, help_text="How often the remote was unreachable."),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="signature",
            field=models.TextField(blank=True, help_text="The error text without numbers; groups similar failures."),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="token",
            field=models.UUIDField(
                default=uuid.uuid4, help_text="Written in the commit's trailer, so that a retry finds it."
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="step",
            field=models.CharField(
                choices=[
                    ("plan", "Plan"),
                    ("build", "Build"),
                    ("move", "Move the branch"),
                    ("push", "Push"),
                    ("request", "Request"),
                    ("compensate", "Undo"),
                    ("person", "Person"),
                    ("end", "Result"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="sidebranch",
            name="base",
            field=models.CharField(help_text="The target branch's commit that it started from.", max_length=64),
        ),
        migrations.AlterField(
            model_name="sidebranch",
            name="tidied",
            field=models.BooleanField(default=False, help_text="The request has ended and was cleaned up."),
        ),
        migrations.AlterField(
            model_name="sidebranch",
            name="trouble",
            field=models.TextField(blank=True, help_text="The error from the last check of the request."),
        ),
    ]
