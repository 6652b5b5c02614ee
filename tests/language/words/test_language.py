"""A text's language is that of its prose."""

import pytest

from nido.language.words.detection import detect_language


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("", "en"),
        ("Lance les tests avant de créer la branche.", "en"),
        ("Rename the 設定 tab and keep the rest of the page as it is.", "en"),
        ('Use `print("こんにちは、世界のみなさん")` here.', "en"),
        ("npmではなくpnpmを使う。", "ja"),
        ("これを直して\n```\nraise ValueError(one, two, three, four, five, six, seven)\n```", "ja"),
        ("不要用 npm，用 pnpm", "zh"),
    ],
)
def test_the_prose_decides_the_language(text, language):
    assert detect_language(text) == language
