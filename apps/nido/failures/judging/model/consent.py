"""Store a repository's choice of judge, and what a person has agreed to send to whom."""

from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from nido.failures.models import JudgeChoice, Spending
from nido.llm.configuration import agent_connections, configured_connection, identify_recipient, model_name
from nido.llm.task import CURRENT_CONSENT
from nido.llm.transports.agents import AGENTS
from nido.llm.transports.types import Connection
from nido.repos.models import Repository

_TIME_TO_REPLY = timedelta(minutes=2)
_NO_ERROR = {"trouble": "", "paused_until": None}


def newest_time_to_judge() -> datetime:
    """Return the time of the newest turn that may be judged now.

    A turn is judged only once, so a newer one waits until the agent has had time to reply to it.
    """
    return timezone.now() - _TIME_TO_REPLY


def choice_of(repository: Repository) -> JudgeChoice:
    return JudgeChoice.objects.filter(repository=repository).first() or JudgeChoice(repository=repository)


def connection_of(choice: JudgeChoice) -> Connection | None:
    """Return the agent that was chosen on a page, if the settings still allow that, or else the configured model."""
    return agent_connections().get(choice.agent) or configured_connection()


def may_send_to(choice: JudgeChoice, connection: Connection | None) -> bool:
    """Return whether a person has agreed to send turns to this recipient."""
    if not (choice.uses_model and connection):
        return False
    if not choice.recipient:  # consent version 1 stored none, and could not name an agent
        return connection.kind not in AGENTS and model_name(connection) == _find_version_1_model(choice)
    return choice.recipient == identify_recipient(connection)


def _find_version_1_model(choice: JudgeChoice) -> str | None:
    """Return the model that answered the last paid batch of consent version 1, which did not record `failed`."""
    paid = Spending.objects.filter(repository=choice.repository_id, failed=None).exclude(batch__answered_by="")
    return paid.values_list("batch__answered_by", flat=True).last()


def give_consent(
    repository: Repository, connection: Connection, *, backlog_turns: int = 0, daily_tokens: int | None = None
) -> None:
    """Let the model judge. Up to `backlog_turns` turns of the history so far are sent without pacing or budget."""
    choice = {
        "chosen": True,
        "uses_model": True,
        "agent": connection.kind if connection.kind in agent_connections() else "",
        "recipient": identify_recipient(connection),
        "consent": CURRENT_CONSENT,
        "backlog_before": newest_time_to_judge() if backlog_turns else None,
        "backlog_turns": backlog_turns,
        "backlog_judged": 0,
        "backlog_token_limit": None,
    }
    JudgeChoice.objects.update_or_create(repository=repository, defaults=choice)
    set_daily_budget(repository, daily_tokens)


def set_daily_budget(repository: Repository, tokens: int | None) -> None:
    """Store the budget if one is given, and end any pause, which the old budget may have caused."""
    JudgeChoice.objects.filter(repository=repository).update(daily_tokens=tokens or F("daily_tokens"), **_NO_ERROR)


def choose_local_judge(repository: Repository) -> None:
    choice = {"chosen": True, "uses_model": False, "agent": "", "backlog_before": None, "declined": CURRENT_CONSENT}
    JudgeChoice.objects.update_or_create(repository=repository, defaults=choice | _NO_ERROR)


def decline_offer(repository: Repository) -> None:
    """Hide the offer on the queue. An earlier consent stays in force."""
    JudgeChoice.objects.update_or_create(repository=repository, defaults={"chosen": True, "declined": CURRENT_CONSENT})


def clear_error(repository: Repository) -> None:
    JudgeChoice.objects.filter(repository=repository).update(**_NO_ERROR)
