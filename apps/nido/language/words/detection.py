"""Tell which language a text is written in, by its prose and not by its code."""

import re
from typing import Literal

from nido.language.words.prose import own_words

Language = Literal["en", "ja", "zh"]

_KANA = re.compile(r"[ぁ-ゖァ-ヺｦ-ﾝ]")
_HAN = re.compile(r"[一-鿿]")
_LATIN_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")


def detect_language(text: str) -> Language:
    """Return the language of a text. Anything that is neither Japanese nor Chinese counts as English."""
    if text.isascii():
        return "en"
    prose = own_words(text).masked
    if not any(character.isalpha() for character in prose):
        prose = text
    return language_of_prose(prose)


def language_of_prose(prose: str) -> Language:
    """Return the language of a text from which code and pasted output are already removed."""
    if prose.isascii():
        return "en"
    kana, han = len(_KANA.findall(prose)), len(_HAN.findall(prose))
    # Japanese and Chinese borrow Latin words freely, so one character weighs as much as one word.
    if kana + han < max(1, len(_LATIN_WORD.findall(prose))):
        return "en"
    return "ja" if kana * 10 >= han else "zh"
