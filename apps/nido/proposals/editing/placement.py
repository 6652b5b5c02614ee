"""Where a rule belongs: under which heading, at which step, in which skill. In doubt, it gets the default place."""

import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nido import datafiles
from nido.formats.rulefiles import Item, Rule, skill_name_and_description
from nido.formats.rulefiles.adding import add_section, extend_list, sections_titled, start_list
from nido.formats.rulefiles.blocks import CODE_SPAN, lines_of
from nido.formats.rulefiles.outline import Block, Section, sections_in
from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import lexicon
from nido.language.words.terms import find_terms


def _any_of(words: str, joint: str = "[ _-]") -> re.Pattern[str]:
    def source(word: str) -> str:
        spelt = re.escape(word).replace(r"\*", "[a-z]*").replace("_", joint)
        return f"(?<![a-z0-9]){spelt}(?![a-z0-9])" if word.isascii() else spelt

    return re.compile("|".join(map(source, sorted(words.split(), key=len, reverse=True))) or "(?!)")


_DATA = datafiles.read_toml(__file__, "placement.toml")
WORDS = {name: _any_of(words) for name, words in _DATA["words"].items()}
PATTERNS = {name: re.compile("|".join(sources)) for name, sources in _DATA["patterns"].items()}
_TOPICS = {name: _any_of(topic["names"]) for name, topic in _DATA["topics"].items()}
_CUES = {name: _any_of(f"{topic['names']} {topic.get('cues', '')}") for name, topic in _DATA["topics"].items()}
_ACTIONS = {name: _any_of(action["names"]) for name, action in _DATA["actions"].items()}
_COMMANDS = {name: _any_of(action.get("command", ""), " ") for name, action in _DATA["actions"].items()}
_CLOSING = {"#commit", "#push", "#pr", "#merge", "#tag", "#release", "#deploy", "#report"}
_READ_LENGTH = 600


@dataclass(frozen=True)
class _Step:
    title: str
    body: str


def place_rule(document: str, item: Item, rule: str, when: str, headings: Sequence[str]) -> str:
    """Under the heading of the rule's topic, else under one of `headings`, else in a new section."""
    sections = sections_in(document)
    subject = _Subject(rule, when, sections)
    for section in sorted(filter(subject.fit, sections), key=subject.fit, reverse=True):
        takes_numbers = bool(WORDS["rules"].search(plain(section.title)))  # elsewhere, a numbered list is steps
        lists = [block for block in section.lists if takes_numbers or block.kind == "bullet_list"]
        if lists := [block for block in lists if _holds_rules(block) and subject.is_within(block.lead)]:
            return extend_list(document, lists[-1], item)
        if not section.content or section.content[-1].kind != "bullet_list":
            return start_list(document, section.end, item)
    return _place_by_default(document, sections, item, headings, numbered=False)


def place_step(document: str, item: Item, rule: str, when: str, headings: Sequence[str]) -> str:
    lines, sections, timing = lines_of(document), sections_in(document), plain(f"{rule}; {when}")
    usable = [section for section in sections if not _is_reversed(section)]
    if stages := _stages(usable):
        return _place_in_stage(document, sections, stages, item, plain(rule), timing)
    named = sections_titled(usable, headings)
    described = [section for section in usable if not WORDS["reference"].search(plain(section.title))]
    lists = [(section in named, block) for section in described for block in _numbered_lists(section, lines)]
    ranked = [block for _, block in sorted(lists, key=lambda pair: (not pair[0], pair[1].first - pair[1].end))]
    if not any(is_named for is_named, _ in lists) and named:
        ranked = [block for block in named[0].lists if _is_open(block)][-1:]
    for block in ranked:
        if (index := _anchored(_steps(block, lines), timing)) is not None:
            return extend_list(document, block, item, index)
    if ranked:
        return extend_list(document, ranked[0], item, _last_place(_steps(ranked[0], lines), plain(rule)))
    return _place_by_default(document, sections, item, headings, numbered=True)


def skill_for(rule: str, skills: Mapping[str, str]) -> str | None:
    """All that the skill's name says, or the opening of its description, must be in the rule. A tie picks none."""
    text = plain(rule)
    said, occasion = _job(text), _job(" , ".join(_clauses(text, "before", "after", "during")))
    scores: dict[str, tuple[tuple[bool, bool, int], str]] = {}
    for path in sorted(skills, key=lambda path: not path.startswith(".claude/")):
        name, description = skill_name_and_description(skills[path])
        name = plain(name or posixpath.basename(posixpath.dirname(path)))
        jobs = [_job(re.sub("[-_:]", " ", name)), *map(_job, _clauses(plain(description), "job"))]
        # "Run the tests before a release" is about releasing, and no business of the skill that runs tests.
        fits = [
            (bool(job & occasion), job is jobs[0], len(job))
            for job in jobs
            if job and job <= said and (job is jobs[0] or len(job) > 1 or job & _CLOSING)
        ]
        if fits and (max(fits)[0] or not occasion & (_CLOSING - {"#report"})):
            scores.setdefault(name, (max(fits), path))
    best = sorted(scores.values(), reverse=True)
    return best[0][1] if best and (len(best) == 1 or best[0][0] > best[1][0]) else None


def is_reversed(rule: Rule) -> bool:
    """It stands under a heading or a lead-in such as "Never", so its own words may say the opposite of its sense."""
    return any(WORDS["reversing"].search(plain(text)) for text in (rule.heading, rule.lead))


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_READ_LENGTH]).lower().replace("’", "'").replace("*", "").strip()


class _Subject:
    """What a rule is about, to be held against headings."""

    def __init__(self, rule: str, when: str, sections: Sequence[Section]) -> None:
        text = plain(rule)
        deed = PATTERNS["after"].sub(" ", PATTERNS["before"].sub(" ", text))
        whole = f"{text}; {plain(when)}"
        counts = {name: len(cues.findall(deed)) for name, cues in _CUES.items()}
        topics = sorted((name for name in _CUES if _CUES[name].search(whole)), key=lambda name: -counts[name])
        self.ranks = {f"#{name}": len(topics) - rank for rank, name in enumerate(topics)}
        self.terms = _terms(whole, {}) | set(self.ranks)
        self.before = _job(" , ".join(_clauses(whole, "before")))
        tops = [section for section in sections if section.depth == 1]
        self.document_title = tops[0] if len(tops) == 1 else None

    def fit(self, section: Section) -> int:
        """0 unless a heading names the rule's topic, and none above it would narrow or reverse the rule."""
        titles = [each.title for each in (*section.parents, section) if each is not self.document_title]
        if _is_reversed(section) or not all(map(self.is_within, titles)):
            return 0
        parts = [part for title in titles for part in self._parts(title) if part <= self.terms]
        return max((2 * self.ranks.get(term, 0) + len(part) for part in parts for term in part), default=0)

    def is_within(self, title: str) -> bool:
        text = plain(title)
        if WORDS["reversing"].search(text) or WORDS["reference"].search(text):
            return False
        if (before := _clauses(text, "before")) and not _job(" , ".join(before)) & self.before:
            return False
        parts = self._parts(title)
        return not parts or any(part <= self.terms for part in parts)

    @staticmethod
    def _parts(title: str) -> list[set[str]]:
        text = PATTERNS["step_heading"].sub("", plain(title)).replace("before", " ").replace("pre-", " ")
        parts = [_terms(part, _TOPICS, "rules", "generic") for part in PATTERNS["conjunction"].split(text)]
        return [part for part in parts if part]


def _place_by_default(
    document: str, sections: Sequence[Section], item: Item, headings: Sequence[str], *, numbered: bool
) -> str:
    for section in sections_titled(sections, headings):
        if _is_reversed(section):
            continue
        if lists := list(filter(_is_open, section.lists)):
            return extend_list(document, lists[-1], item)
        if not section.content or not section.content[-1].items:
            return start_list(document, section.end, item, numbered=numbered)
    unused = (heading for heading in headings if not sections_titled(sections, [heading]))
    return add_section(document, next(unused, headings[0]), item, numbered=numbered)


def _is_reversed(section: Section) -> bool:
    titles = [plain(each.title) for each in (*section.parents, section)]
    return any(WORDS["reversing"].search(title) and not PATTERNS["step_heading"].match(title) for title in titles)


def _is_open(block: Block) -> bool:
    """Nothing speaks against a rule in this list."""
    entries = sum(bool(PATTERNS["entry"].search(plain(rule.text))) for rule in block.rules)
    lead = plain(block.lead)
    return 2 * entries <= len(block.rules) > 0 and not (
        WORDS["reversing"].search(lead) or WORDS["reference"].search(lead)
    )


def _holds_rules(block: Block) -> bool:
    def binds(text: str) -> bool:
        openings = [each.partition(" ")[0] for each in (text, PATTERNS["label"].sub("", text))]
        is_order = any(lexicon("en").base_forms.get(word) == word for word in openings)
        return (is_order or bool(WORDS["binding"].search(text))) and not PATTERNS["entry"].search(text)

    return _is_open(block) and 2 * sum(binds(plain(rule.text)) for rule in block.rules) >= len(block.rules)


def _numbered_lists(section: Section, lines: Sequence[str]) -> list[Block]:
    """Code that is not indented cuts a list in two for the parser, but not for the reader."""
    lists: list[Block] = []
    for block in section.content:
        if block.kind == "ordered_list" and lists and not re.match(r" *[01][.)]", lines[block.first]):
            lists[-1] = replace(lists[-1], end=block.end, items=lists[-1].items + block.items)
        elif block.kind == "ordered_list":
            lists.append(block)
        elif block.kind == "fence" and lists and not "".join(lines[lists[-1].end : block.first]).strip():
            lists[-1] = replace(lists[-1], end=block.end)
    return [block for block in lists if not WORDS["reversing"].search(plain(block.lead))]


def _steps(block: Block, lines: Sequence[str]) -> list[_Step]:
    spans = zip(block.items, [*block.items[1:], block.end], strict=True)
    return [_Step(plain(lines[first]).partition(" ")[2], "".join(lines[first:end]).lower()) for first, end in spans]


def _stages(sections: Sequence[Section]) -> list[Section]:
    """The steps that are headings."""
    numbered = [section for section in sections if PATTERNS["step_heading"].match(plain(section.title))]
    stages = [section for section in numbered if section.depth == min(each.depth for each in numbered)]
    return stages if len(stages) > 1 else []


def _place_in_stage(
    document: str, sections: Sequence[Section], stages: Sequence[Section], item: Item, rule: str, timing: str
) -> str:
    lines = lines_of(document)
    ends = [max(each.end for each in sections if each is stage or stage in each.parents) for stage in stages]
    steps = [
        _Step(PATTERNS["step_heading"].sub("", plain(stage.title)), "".join(lines[stage.body : end]).lower())
        for stage, end in zip(stages, ends, strict=True)
    ]
    before, after = _named(steps, timing, "before"), _named(steps, timing, "after")
    if before is not None and (after is None or after >= before):
        index, at_start = before, True
    elif after is not None:
        index, at_start = after, False
    else:
        place = _last_place(steps, rule)
        deeds = {term for term in _job(rule) if term.startswith("#")}
        own = (index for index, step in enumerate(steps) if deeds & _deeds(step.title))
        index = next(own, max(place - 1, 0))
        at_start = index >= place and bool(WORDS["checking"].search(rule))
    stage = stages[index]
    for block in _numbered_lists(stage, lines):
        if (inner := _anchored(_steps(block, lines), timing)) is not None:
            return extend_list(document, block, item, inner)
    edge = stage.content[0 if at_start else -1] if stage.content else None
    if edge and edge.items and _is_open(edge):
        return extend_list(document, edge, item, 0 if at_start else None)
    # Of the other kind than the list beside it, which it would otherwise join.
    numbered = bool(edge and edge.kind == "bullet_list")
    return start_list(document, stage.body if at_start else stage.end, item, numbered=numbered)


def _anchored(steps: Sequence[_Step], timing: str) -> int | None:
    before, after = _named(steps, timing, "before"), _named(steps, timing, "after")
    return min((at for at in (before, None if after is None else after + 1) if at is not None), default=None)


def _named(steps: Sequence[_Step], timing: str, relation: str) -> int | None:
    """The step that "before …" or "after …" names. Of equals, the first for before and the last for after."""
    for clause in _clauses(timing, relation):
        if (number := PATTERNS["step_number"].search(clause)) and 0 < int(number[1]) <= len(steps):
            return int(number[1]) - 1
        wanted = _job(clause)
        deeds = {term for term in wanted if term.startswith("#")}
        scores = []
        for step in steps:
            common = wanted & _deeds(step.title)
            runs = any(_COMMANDS[deed[1:]].search(step.body) for deed in deeds)
            scores.append(max(runs, len(common)) if runs or common & deeds or 2 * len(common) > len(wanted) else 0)
        if any(scores):
            best = [index for index, score in enumerate(scores) if score == max(scores)]
            return best[0 if relation == "before" else -1]
    return None


def _last_place(steps: Sequence[_Step], rule: str) -> int:
    """A check comes too late once the work is handed over."""
    place = len(steps)
    while place and WORDS["checking"].search(rule) and _is_closing(steps[place - 1]):
        place -= 1
    return place


def _is_closing(step: _Step) -> bool:
    return bool(_deeds(step.title) & _CLOSING) or any(_COMMANDS[deed[1:]].search(step.body) for deed in _CLOSING)


def _deeds(title: str) -> set[str]:
    for name in ("before", "after", "not_a_deed"):
        title = PATTERNS[name].sub(" ", title)
    return _job(CODE_SPAN.sub(lambda code: " " if "git " in code[0] or "gh " in code[0] else code[0], title))


def _clauses(text: str, *names: str) -> list[str]:
    return [found[found.lastindex or 0] for name in names for found in PATTERNS[name].finditer(text)]


def _job(text: str) -> set[str]:
    return _terms(text, _ACTIONS, "generic_job")


def _terms(text: str, concepts: Mapping[str, re.Pattern[str]], *ignored: str) -> set[str]:
    """Return the content words. Any name of a concept becomes "#concept"."""
    words, found = lexicon(language_of_prose(text)), set()
    for name, pattern in concepts.items():
        text, count = pattern.subn(" ", text)
        found |= {f"#{name}"} if count else set()
    for name in ignored:
        text = WORDS[name].sub(" ", text)
    return found | set(find_terms(text, words))
