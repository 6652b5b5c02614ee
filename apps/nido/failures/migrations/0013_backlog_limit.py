from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("failures", "0012_plain_help_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="judgechoice",
            name="backlog_token_limit",
            field=models.PositiveBigIntegerField(
                help_text="The backlog ends when the tokens of all the repository's backlogs add up to this.", null=True
            ),
        ),
        migrations.AddField(
            model_name="spending",
            name="failed",
            field=models.BooleanField(
                help_text="Empty if no reply was recorded. Of requests that fail together, only the first is marked.",
                null=True,
            ),
        ),
    ]
