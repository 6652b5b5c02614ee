"""Reducing a rule, heading or skill to the topics and actions that it names, so that they can be compared."""

import posixpath
import re
import unicodedata
from collections.abc import Mapping

from nido import datafiles
from nido.formats.rulefiles import Rule, skill_name_and_description
from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import lexicon
from nido.language.words.terms import find_terms


def _compile_words(words: str, joint: str = "[ _-]") -> re.Pattern[str]:
    def source(word: str) -> str:
        spelt = re.escape(word).replace(r"\*", "[a-z]*").replace("_", joint)
        return f"(?<![a-z0-9]){spelt}(?![a-z0-9])" if word.isascii() else spelt

    return re.compile("|".join(map(source, sorted(words.split(), key=len, reverse=True))) or "(?!)")


_DATA = datafiles.read_toml(__file__, "terms.toml")
WORDS = {name: _compile_words(words) for name, words in _DATA["words"].items()}
PATTERNS = {name: re.compile("|".join(sources)) for name, sources in _DATA["patterns"].items()}
TOPICS = {name: _compile_words(topic["names"]) for name, topic in _DATA["topics"].items()}
TOPIC_WORDS = {
    name: _compile_words(f"{topic['names']} {topic.get('cues', '')}") for name, topic in _DATA["topics"].items()
}
_ACTIONS = {name: _compile_words(action["names"]) for name, action in _DATA["actions"].items()}
COMMANDS = {name: _compile_words(action.get("command", ""), " ") for name, action in _DATA["actions"].items()}
FINAL_ACTIONS = {"#commit", "#push", "#pr", "#merge", "#tag", "#release", "#deploy", "#report"}
_READ_LENGTH = 600


def find_skill_for_rule(rule: str, skills: Mapping[str, str]) -> str | None:
    """Return the path of the skill whose name or stated job appears in the rule. A tie returns None."""
    text = normalise(rule)
    rule_terms, occasion = action_terms(text), action_terms(" , ".join(find_clauses(text, "before", "after", "during")))
    scores: dict[str, tuple[tuple[bool, bool, int], str]] = {}
    for path in sorted(skills, key=lambda path: not path.startswith(".claude/")):
        name, description = skill_name_and_description(skills[path])
        name = normalise(name or posixpath.basename(posixpath.dirname(path)))
        jobs = [
            action_terms(re.sub("[-_:]", " ", name)),
            *map(action_terms, find_clauses(normalise(description), "job")),
        ]
        # "Run the tests before a release" is about releasing, and no business of the skill that runs tests.
        fits = [
            (bool(job & occasion), job is jobs[0], len(job))
            for job in jobs
            if job and job <= rule_terms and (job is jobs[0] or len(job) > 1 or job & FINAL_ACTIONS)
        ]
        if fits and (max(fits)[0] or not occasion & (FINAL_ACTIONS - {"#report"})):
            scores.setdefault(name, (max(fits), path))
    best = sorted(scores.values(), reverse=True)
    return best[0][1] if best and (len(best) == 1 or best[0][0] > best[1][0]) else None


def is_under_negation(rule: Rule) -> bool:
    """Return whether the rule stands under a heading or lead-in such as "Never", which reverses its meaning."""
    return any(WORDS["reversing"].search(normalise(text)) for text in (rule.heading, rule.lead))


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_READ_LENGTH]).lower().replace("’", "'").replace("*", "").strip()


def find_clauses(text: str, *names: str) -> list[str]:
    return [found[found.lastindex or 0] for name in names for found in PATTERNS[name].finditer(text)]


def action_terms(text: str) -> set[str]:
    return content_terms(text, _ACTIONS, "generic_job")


def content_terms(text: str, concepts: Mapping[str, re.Pattern[str]], *ignored: str) -> set[str]:
    """Return the content words. Any name of a concept becomes "#concept"."""
    words, found = lexicon(language_of_prose(text)), set()
    for name, pattern in concepts.items():
        text, count = pattern.subn(" ", text)
        found |= {f"#{name}"} if count else set()
    for name in ignored:
        text = WORDS[name].sub(" ", text)
    return found | set(find_terms(text, words))
