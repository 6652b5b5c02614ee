"""Estimate what a request costs, and send it only if it fits the daily budget of tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nido.errors import Refusal
from nido.llm.configuration import model_name
from nido.llm.prices import price_in_dollars
from nido.llm.transports.dispatch import ask
from nido.llm.transports.types import Connection, TransportError

CHARACTERS_PER_TOKEN = 3  # English is nearer 4, Japanese nearer 1
_MAX_TOKENS_OUT = 16_000


@dataclass(frozen=True)
class Estimate:
    items: int
    tokens_in: int
    tokens_out: int

    @property
    def tokens(self) -> int:
        return self.tokens_in + self.tokens_out

    @property
    def dollars(self) -> float | None:
        return price_in_dollars(model_name(), self.tokens_in, self.tokens_out)


@dataclass(frozen=True)
class Budget:
    tokens_left: int
    set_charge: Callable[[int], None]  # stores the cost of the one request, replacing the last figure; 0 removes it


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // CHARACTERS_PER_TOKEN


def ask_within_budget(
    connection: Connection, prompt: str, schema: dict[str, Any], answer_tokens: int, budget: Budget
) -> str:
    """Return the model's reply and charge the budget for it. `answer_tokens` is the expected size of the reply."""
    tokens_in, left = estimate_tokens(prompt), max(budget.tokens_left, 0)
    expected = tokens_in + answer_tokens
    if expected > left:
        raise Refusal(f"The next batch needs about {expected:,} tokens; today's budget has {left:,} left.")
    budget.set_charge(expected)  # first, because the vendor may charge for a request that crashes or times out
    try:
        reply = ask(connection, prompt, schema, max_tokens=min(_MAX_TOKENS_OUT, left - tokens_in))
    except TransportError as error:
        if error.is_permanent:  # the request was rejected before the model ran
            budget.set_charge(0)
        raise Refusal(str(error)) from None
    budget.set_charge(reply.tokens or expected)
    return reply.text
