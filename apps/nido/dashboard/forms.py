"""What the dashboard's forms accept."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from nido.errors import Refusal
from nido.failures.models import STATUSES, Pattern
from nido.failures.verdict import Verdict
from nido.formats.redaction import redact
from nido.guards.kinds import Guard, from_form
from nido.proposals.gate.decisions import Choice
from nido.proposals.remedies import Wording
from nido.register.models import Guardrail

MAX_LINE = 2000


def _tomorrow() -> date:
    return timezone.localdate() + timedelta(days=1)  # some time zones are a day ahead


class OneLine(forms.CharField):
    def __init__(self, max_length: int = MAX_LINE) -> None:
        super().__init__(required=False, max_length=max_length)

    def to_python(self, value: Any) -> str:
        return " ".join(redact(str(value or "")).split())


class ReviewForm(forms.Form):
    destination = forms.CharField(required=False, strip=False, max_length=MAX_LINE)
    rule = OneLine()
    when = OneLine()
    check = OneLine()
    skill_name = OneLine(max_length=64)
    reason = OneLine()
    digest = OneLine()

    def choice(self, saved: Choice) -> Choice:
        """A field that was not sent keeps its saved value; one that was sent empty is empty."""
        sent = {name: value for name, value in self._checked(*self.fields).items() if name in self.data}
        wording = {name: sent.get(name, value) for name, value in vars(saved.wording).items()}
        return Choice(sent.get("destination") or saved.destination, Wording(**wording), self._guard(saved))

    def _guard(self, saved: Choice) -> Guard | None:
        """Its fields depend on its kind, so they are read as they come; the preview says what is wrong with them."""
        typed = {name[6:]: str(self.data[name]) for name in self.data if name.startswith("guard-")}
        if any(len(value) > 5 * MAX_LINE or "\0" in value for value in typed.values()):
            raise Refusal("One of the guard's fields is too long, or is not text.")
        return from_form({name: redact(value) for name, value in typed.items()}) if typed else saved.guard

    def decision(self) -> dict[str, str]:
        """Apart from the wording, so that a proposal can be rejected whatever state that is in."""
        return self._checked("digest", "reason")

    def _checked(self, *names: str) -> dict[str, str]:
        for name in self.errors.keys() & names:
            raise Refusal(f"{name.replace('_', ' ').capitalize()}: {self.errors[name][0]}")
        return {name: self.cleaned_data[name] for name in names}


class AnswerForm(forms.Form):
    answer = forms.ChoiceField(choices=[(name, name) for name in ("fixed", "week", "month", "mute")])
    commit = OneLine()
    reason = OneLine()


class PatternFilter(forms.Form):
    q = OneLine()
    status = forms.ChoiceField(required=False, choices=[("", "Any status"), *STATUSES])
    verdict = forms.ChoiceField(required=False, choices=[("", "Any verdict"), *((v.value, v.value) for v in Verdict)])
    source = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Any evidence"),
            ("correction", "corrections"),
            ("entry", "log entries"),
            ("tool_failure", "tool failures"),
        ],
    )
    order = forms.ChoiceField(required=False, choices=[("", "Most frequent"), ("recent", "Most recent")])


class GuardrailFilter(forms.Form):
    q = OneLine()
    kind = forms.ChoiceField(required=False, choices=[("", "Any kind"), *Guardrail.Kind.choices])
    origin = forms.ChoiceField(
        required=False, choices=[("", "Any origin"), ("nido", "Approved in Nido"), ("outside", "Written outside Nido")]
    )


class Numbers(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[int]:
        return [int(number) for number in value or [] if number.isdecimal() and len(number) < 18]


class AmendmentForm(forms.Form):
    action = forms.CharField()
    text = OneLine()
    day = forms.DateField(
        required=False, validators=[MinValueValidator(date(2000, 1, 1)), MaxValueValidator(_tomorrow)]
    )
    other = forms.ModelChoiceField(Pattern.objects.all(), required=False)
    occurrences = Numbers(required=False)

    def checked(self) -> dict[str, Any]:
        for name, errors in self.errors.items():
            raise Refusal(f"{name.capitalize()}: {errors[0]}")
        return self.cleaned_data


class JudgeForm(forms.Form):
    judge = forms.ChoiceField(choices=[(name, name) for name in ("local", "model", "agent")])
    daily_tokens = forms.IntegerField(required=False, min_value=1000, max_value=10**12)


class RepositoryForm(forms.Form):
    path = forms.CharField(max_length=MAX_LINE)


class FoldersForm(forms.Form):
    folders = forms.CharField(required=False, max_length=10 * MAX_LINE)
