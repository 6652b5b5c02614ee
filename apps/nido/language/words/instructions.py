"""Rewrite one sentence as an instruction in the imperative."""

import re

from nido.language.words.lexicon import Lexicon

_CLOSING_PUNCTUATION = " ,;:!。、，；：！…"
_PLAIN_WORD = re.compile(r"[a-z]+(?:-[a-z]+)?(?=[ ,])")
_MAX_SENTENCE_LENGTH = 600


def to_instruction(sentence: str, words: Lexicon, speaker: str) -> str:
    """Apply the first matching template of the list named `speaker`. Return "" if none matches."""
    if len(sentence) > _MAX_SENTENCE_LENGTH:
        return ""
    sentence = _without_closing_punctuation(sentence)
    for rewrite in words.rewrites[speaker]:
        match = rewrite.pattern.fullmatch(sentence)
        if not match or not all(words.matches(name, sentence) for name in rewrite.needs.split()):
            continue
        parts = match.groupdict(default="")
        if verb := parts.get("verb"):
            parts["verb"] = words.base_forms.get(verb.lower(), verb.lower())
            if parts["verb"] != verb.lower() and "rest" in parts:
                parts["rest"] = _with_later_verbs_in_base_form(parts["rest"], verb, words)
        return _as_sentence(words.rewrite("polish", rewrite.template.format_map(parts)), words)
    return ""


def _with_later_verbs_in_base_form(rest: str, first_verb: str, words: Lexicon) -> str:
    """Change the later verbs too, such as "installed" in "created a venv and installed the package"."""
    name = "later_gerund" if first_verb.endswith("ing") else "later_past"
    return words.patterns[name].sub(lambda verb: words.base_forms[verb[0].lower()], rest)


def _as_sentence(text: str, words: Lexicon) -> str:
    text = _without_closing_punctuation(text)
    if not text:
        return ""
    if words.language == "en" and _PLAIN_WORD.match(text):
        text = text[0].upper() + text[1:]
    return text + words.phrases["full_stop"]


def _without_closing_punctuation(text: str) -> str:
    return text.strip().rstrip(_CLOSING_PUNCTUATION + ".")
