import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("proposals", "0008_help_texts"),
        ("register", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="guardrail",
            name="approval",
            field=models.ForeignKey(
                help_text="The approval that first wrote the rule.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="proposals.decision",
            ),
        ),
        migrations.AlterField(
            model_name="guardrail",
            name="commit",
            field=models.CharField(blank=True, help_text="The last commit that changed the rule.", max_length=64),
        ),
        migrations.AlterField(
            model_name="guardrail",
            name="details",
            field=models.JSONField(default=list, help_text="The lines under the rule; for a guard, its name and data."),
        ),
        migrations.AlterField(
            model_name="guardrail",
            name="flag",
            field=models.CharField(
                blank=True,
                choices=[("added", "Added"), ("changed", "Changed"), ("removed", "Removed")],
                help_text="How it changed without a review.",
                max_length=10,
            ),
        ),
    ]
