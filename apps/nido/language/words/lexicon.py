"""Load a language's word lists, patterns and phrases from its file in `languages/`."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from nido import datafiles
from nido.language.words.detection import Language

_LIST_REFERENCE = re.compile(r"(?<!\?P)<([a-z_]+)>")
_LINE_BREAK = re.compile(r"^\s+|\s*\n\s*")


@dataclass(frozen=True)
class Cue:
    pattern: re.Pattern[str]
    weight: float
    about_behaviour: bool


@dataclass(frozen=True)
class Rewrite:
    pattern: re.Pattern[str]
    template: str
    needs: str


@dataclass(frozen=True)
class Lexicon:
    language: Language
    patterns: dict[str, re.Pattern[str]]
    cues: dict[str, list[Cue]]
    rewrites: dict[str, list[Rewrite]]
    phrases: dict[str, str]
    base_forms: dict[str, str]
    stop_words: frozenset[str]
    synonyms: dict[str, str]

    def matches(self, name: str, text: str) -> bool:
        return self.patterns[name].search(text) is not None

    def remove(self, name: str, text: str) -> str:
        return self.patterns[name].sub("", text)

    def rewrite(self, name: str, text: str) -> str:
        """Apply each rewrite of a list in turn."""
        for rewrite in self.rewrites[name]:
            text = rewrite.pattern.sub(rewrite.template, text)
        return text


@cache
def lexicon(language: Language) -> Lexicon:
    data = datafiles.read_toml(__file__, f"languages/{language}.toml")
    forms = _inflections(data.get("verbs", {}))
    lists = {name: _any_of(words) for name, words in forms.items()} | data["lists"]

    def expand(source: str) -> str:
        return _LIST_REFERENCE.sub(lambda name: f"(?:{expand(lists[name[1]])})", _LINE_BREAK.sub("", source))

    def compiled(source: str) -> re.Pattern[str]:
        # ASCII, so that \b holds between a Latin word and the Japanese or Chinese around it.
        return re.compile(expand(source), re.IGNORECASE | re.MULTILINE | re.ASCII)

    return Lexicon(
        language=language,
        patterns={name: compiled(source) for name, source in data["patterns"].items()},
        cues={
            speaker: [Cue(compiled(cue["match"]), cue["weight"], cue.get("conduct", False)) for cue in cues.values()]
            for speaker, cues in data["cues"].items()
        },
        rewrites={
            name: [Rewrite(compiled(step["match"]), step["write"], step.get("needs", "")) for step in steps]
            for name, steps in data["rewrites"].items()
        },
        phrases=data["phrases"],
        base_forms={form: base for words in forms.values() for form, base in words.items()},
        stop_words=frozenset(data["terms"]["stop"].split()),
        synonyms={word: term for term, words in data["terms"]["same"].items() for word in words.split()},
    )


def _inflections(verbs: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return the lists <verb>, <verbing> and <verbed>, each mapping a verb form to its base form."""
    plain: dict[str, str] = {}
    gerunds: dict[str, str] = {}
    pasts: dict[str, str] = {}
    irregular, doubling = verbs.get("irregular", {}), verbs.get("doubling", "").split()
    for verb in [*verbs.get("regular", "").split(), *doubling, *irregular]:
        stem = verb + verb[-1] if verb in doubling else verb.removesuffix("e")
        plain[verb] = gerunds[stem + "ing"] = verb
        regular_past = re.sub(r"(?<=[^aeiou])y$", "i", stem) + "ed"
        pasts |= dict.fromkeys(irregular.get(verb, regular_past).split(), verb)
    return {"verb": plain, "verbing": gerunds, "verbed": pasts}


def _any_of(words: dict[str, str]) -> str:
    # Grouped by first letter: `re` tries alternatives one by one.
    endings: dict[str, list[str]] = {}
    for word in sorted(words, key=len, reverse=True):
        endings.setdefault(word[0], []).append(word[1:])
    return "(?:" + "|".join(f"{first}(?:{'|'.join(rest)})" for first, rest in endings.items()) + r")(?![\w-])"
