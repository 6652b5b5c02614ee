"""The offer to let a model judge: who would get the turns, how many there are, and which account pays."""

from dataclasses import dataclass
from math import ceil
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from nido.failures.judging.model.consent import choice_of, connection_of, may_send_to, newest_time_to_judge
from nido.llm.configuration import (
    agent_connections,
    configured_connection,
    describe_payer,
    identify_recipient,
    model_name,
    server_name,
)
from nido.llm.prices import price_in_dollars
from nido.llm.task import CURRENT_CONSENT
from nido.llm.transports.agents import AGENTS
from nido.llm.transports.agents.base import AgentProgram
from nido.llm.transports.types import Connection
from nido.pipeline.imports import is_importing
from nido.pipeline.judging import estimate_tokens_for, estimate_waiting_work
from nido.repos.models import Repository

_TURNS_DURING_IMPORT = 3000  # the most that one click approves while the size of the history is unknown


@dataclass(frozen=True)
class Offer:
    connection: Connection
    agent: AgentProgram | None
    obstacle: str = ""  # why the agent cannot be used
    is_being_checked: bool = False

    @property
    def is_usable(self) -> bool:
        return not (self.obstacle or self.is_being_checked)

    @property
    def model(self) -> str:
        return model_name(self.connection)

    @property
    def server(self) -> str:
        return server_name(self.connection)

    @property
    def payer(self) -> str:
        return describe_payer(self.connection)

    @property
    def terms(self) -> str:
        """The value that the form sends back, so that a page which is out of date approves nothing."""
        return f"{CURRENT_CONSENT} {identify_recipient(self.connection)}"


def list_offers(user: User) -> list[Offer]:
    """Return the installed agents and then the configured model. It never waits for an agent's check."""
    # An agent that was only found on PATH spends the account of whoever runs Nido.
    found = [_build_offer(connection) for connection in agent_connections().values()] if user.is_superuser else []
    offers = [offer for offer in found if offer]
    if connection := configured_connection():
        missing = Offer(connection, AGENTS.get(connection.kind), f"`{connection.kind}` is not on Nido's PATH.")
        offers.append(_build_offer(connection) or missing)
    return offers


def _build_offer(connection: Connection) -> Offer | None:
    if not (agent := AGENTS.get(connection.kind)):
        return Offer(connection, None)
    if not (check := agent.check_isolation()):
        return None
    return Offer(connection, agent, check.result()) if check.done() else Offer(connection, agent, is_being_checked=True)


def offer_context(repository: Repository, user: User) -> dict[str, Any]:
    """Return the context of the offer above the queue. It is empty if there is nothing to ask."""
    if repository.is_demo or not (offers := list_offers(user)):
        return {}
    choice = choice_of(repository)
    current = connection_of(choice)
    has_new_recipient = choice.uses_model and not may_send_to(choice, current)
    is_answered = CURRENT_CONSENT in (choice.declined, choice.consent if choice.uses_model else None)
    if is_answered and not has_new_recipient:
        return {}
    offer = min(offers, key=lambda o: (bool(o.obstacle), not (choice.uses_model and o.connection == current)))
    return {
        "offer": offer,
        "estimate": estimate_backlog(repository, offer.connection) if offer.is_usable else None,
        "has_new_recipient": has_new_recipient,
        "knows_old_recipient": bool(choice.recipient),
        "has_old_consent": choice.uses_model and not has_new_recipient,
    }


def estimate_backlog(repository: Repository, connection: Connection | None) -> dict[str, Any]:
    """Return the cost of every task's waiting work, because choosing the model allows all of it."""
    importing = is_importing(repository)  # first, so that an import which ends meanwhile leaves no turn out
    waiting = estimate_waiting_work(repository, newest_time_to_judge())
    approved_turns = max(waiting.items, _TURNS_DURING_IMPORT if importing else 0)
    return {
        "turns": waiting.items,
        "requests": ceil(waiting.items / settings.JUDGE_BATCH),
        "model": model_name(connection),
        "tokens": waiting.tokens,
        "dollars": price_in_dollars(model_name(connection), waiting.tokens_in, waiting.tokens_out),
        "is_importing": importing,
        "approved_turns": approved_turns,
        "approved_tokens": round(estimate_tokens_for(approved_turns, waiting), -3),
        "daily_tokens": choice_of(repository).daily_tokens,
    }
