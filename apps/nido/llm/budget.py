"""Estimate what a request costs, and check that it fits the daily budget of tokens."""

from dataclasses import dataclass

from nido.errors import Refusal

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


def estimate_tokens(text: str) -> int:
    return len(text.encode()) // CHARACTERS_PER_TOKEN


def limit_answer_tokens(tokens_in: int, tokens_out: int, tokens_left: int | None) -> int:
    """Return the most tokens that the answer may have. Raise a Refusal if a request of this size is over budget."""
    if tokens_left is None:
        return _MAX_TOKENS_OUT
    if (expected := tokens_in + tokens_out) > tokens_left:
        raise Refusal(f"The next batch needs about {expected:,} tokens; today's budget has {tokens_left:,} left.")
    return min(_MAX_TOKENS_OUT, tokens_left - tokens_in)
