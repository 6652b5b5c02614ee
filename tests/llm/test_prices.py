import pytest

from nido.llm.prices import RECOMMENDED_MODEL, price_in_dollars


def test_the_recommended_model_has_a_price():
    assert price_in_dollars(RECOMMENDED_MODEL, 1000, 1000) > 0


def test_tokens_in_and_out_are_priced_apart():
    assert price_in_dollars("claude-haiku-4-5", 2_000_000, 100_000) == pytest.approx(2.50)


def test_an_unknown_price_is_not_guessed():
    assert price_in_dollars("my-own-model", 1000, 1000) is None
