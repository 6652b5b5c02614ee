"""List prices, for the estimate that is shown before a model is asked."""

RECOMMENDED_MODEL = "claude-haiku-5-5"

# Dollars for a million tokens in and out, from Anthropic's model pages in December 2026.
PRICES = {
    "claude-haiku-5-5": (0.10, 0.50),  # five times as much for a single prompt of over 100,000 tokens
    "claude-haiku-4-5": (1.00, 5.00),
    "claude-haiku-4-5-20251001": (1.00, 5.00),
    "claude-sonnet-5": (2.00, 10.00),
    "claude-sonnet-5-5": (2.00, 10.00),
    "claude-opus-5-5": (4.00, 20.00),
}


def price_in_dollars(model: str, tokens_in: int, tokens_out: int) -> float | None:
    """Return the cost of any number of short requests with these totals, or None if the price is unknown."""
    if model not in PRICES:
        return None
    price_in, price_out = PRICES[model]
    return (tokens_in * price_in + tokens_out * price_out) / 1_000_000
