"""A section of a heal as a run of sentences, commands and output. The commands are only ever read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Literal

from nido.formats.logs.heals.commands import looks_like_shell_command
from nido.formats.logs.heals.proof_words import find_phrases
from nido.formats.logs.markdown.fields import BULLET
from nido.formats.logs.markdown.sections import sections_of, stored_entry
from nido.formats.logs.vocabulary import FIELDS, contains_any

CODE_SPAN = re.compile(r"(?<!`)(`{1,3}+)(?!`)(.{1,1000}?)(?<!`)\1(?!`)")
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)\s*+([^`\s]*+)[^`]*+")
_ITEM = re.compile(rf"(?:{BULLET}|#{{1,6}} |> ?)(?:\[[ xX]\] )?")
_SENTENCE_END = re.compile(rf"{CODE_SPAN.pattern}|(?P<end>(?<!e\.g)(?<!i\.e)[.!?] (?![a-z])|[。！？])")
_PROMPT = re.compile(r"(?:\$|❯|PS[^>]{0,100}>) ")
_REMARK = re.compile(r"\s(?:#|->|=>|→)\s")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? ?['\"]?([A-Za-z_]\w*+)")
_SHELLS = ("bash", "sh", "shell", "zsh", "fish", "powershell", "pwsh", "ps1", "cmd", "bat")
_OUTPUTS = ("", "text", "txt", "console", "output", "log", "plaintext", "shell-session")


@dataclass(frozen=True)
class Passage:
    kind: Literal["sentence", "command", "output", "code"]
    text: str  # one line, except for code

    @property
    def commands(self) -> list[str]:
        if self.kind == "sentence":
            return [code for span in CODE_SPAN.finditer(self.text) if looks_like_shell_command(code := span[2].strip())]
        return [self.text] if self.kind == "command" else []

    @property
    def is_pass(self) -> bool:
        return self.kind != "command" and bool(find_phrases("measured", self.text) or find_phrases("passed", self.text))


@dataclass(frozen=True)
class Heal:
    failure: list[Passage]
    fix: list[Passage]
    verification: list[Passage]
    artifacts: list[Passage]
    status: str  # as written, with any remark


def parse_heal(text: str) -> Heal:
    outline, span = stored_entry(text)
    sections = sections_of(outline, span)

    def passages(*names: str) -> list[Passage]:
        for name in names:
            if found := "\n\n".join(each.text for each in sections if name in each.names and each.text):
                return list(_parse_passages(found))
        return []

    # What a proposal says of its own checks is no proof of the heal.
    proposal = next((each.start for each in sections if "skill_review" in each.names), span.end)
    if level := proposal in outline.headings and outline.headings[proposal].level:
        ends = (line for line, heading in outline.headings.items() if line > proposal and heading.level <= level)
        end = next(ends, span.end)
        sections = [each for each in sections if not proposal <= each.start < end]
    fix, verification = passages("fix", "action", "prevention"), passages("verification")
    is_titled_verified = any(
        "fix" in each.names and contains_any(outline.lines[each.start][:20], ["verified"]) for each in sections
    )
    if not fix and not verification:
        fix, verification = _split_at_proof(list(_parse_passages(sections[0].text)))
    elif fix == verification or (is_titled_verified and not verification):
        fix, verification = _split_at_proof(fix)
    header = outline.fields(sections[0].start, sections[0].end, FIELDS)
    status = next((each.value for each in header if each.name == "status"), "")
    return Heal(passages("failure", "summary", "error"), fix, verification, passages("artifacts"), status)


def _split_at_proof(passages: list[Passage]) -> tuple[list[Passage], list[Passage]]:
    """Split a section that holds both the fix and its proof. The proof starts at the first passing result."""
    start = next((index for index, each in enumerate(passages) if each.is_pass), len(passages))
    if 0 < start < len(passages) and passages[start - 1].kind == "command":
        start -= 1
    return passages[: start or 1], passages[start:]


def commands_in(passages: list[Passage]) -> list[str]:
    return [command for each in passages for command in each.commands]


def _parse_passages(text: str) -> Iterator[Passage]:
    lines = iter(re.sub(r"(?ms)^[ \t]*+<!--.*?(?:-->|\Z)", "", text).split("\n"))
    paragraph: list[str] = []
    for line in lines:
        fence, item = _FENCE.fullmatch(line), _ITEM.match(line := line.strip())
        if fence or item or not line or _PROMPT.match(line):
            yield from _split_sentences(paragraph)
            paragraph = []
        if fence:
            body = []
            for inner in lines:
                if inner.strip().startswith(fence[1]) and not inner.strip().strip(fence[1][0]):
                    break
                body.append(inner.strip())
            yield from _parse_code_block(body, fence[2].lower())
        elif _PROMPT.match(line):
            yield from _parse_code_block([line], "")
        elif line:
            paragraph.append(line[item.end() :] if item else line)
    yield from _split_sentences(paragraph)


def _split_sentences(paragraph: list[str]) -> Iterator[Passage]:
    text, start = " ".join(paragraph), 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text) if match["end"]), len(text)]:
        if sentence := text[start:end].strip():
            yield Passage("sentence", sentence)
        start = end


def _parse_code_block(body: list[str], language: str) -> Iterator[Passage]:
    if language not in _SHELLS + _OUTPUTS:
        yield Passage("code", "\n".join(body))
        return
    has_prompts = any(map(_PROMPT.match, body))
    # A comment above the commands only introduces them. One below may give their result, in the author's words.
    lines = dropwhile(lambda line: language in _SHELLS and line.startswith("#"), filter(None, body))
    for line in lines:
        if prompt := _PROMPT.match(line):
            line = line[prompt.end() :]
        elif (
            has_prompts
            or language not in ("", "console", *_SHELLS)
            or not looks_like_shell_command(line, language in _SHELLS)
        ):
            is_comment = line.startswith("# ") and language in ("", *_SHELLS)
            yield Passage("sentence", line[2:]) if is_comment else Passage("output", line)
            continue
        parts = [line]
        while parts[-1].endswith(("\\", "&&", "|")) and (following := next(lines, "")):
            parts.append(following)
        command, *remark = _split_remark(" ".join(part.removesuffix("\\").strip() for part in parts))
        if document := _HERE_DOCUMENT.search(command):
            yield Passage("command", f"{command} …")
            yield Passage("code", "\n".join(takewhile(document[1].__ne__, lines)))
        else:
            yield Passage("command", command)
        yield from (Passage("sentence", each) for each in remark if each)


def _split_remark(line: str) -> list[str]:
    """Split `make  # exit 0` into the command and its result, unless the mark is inside quotes."""
    mark = _REMARK.search(line)
    if not mark or any(line.count(quote, 0, mark.start()) % 2 for quote in "'\""):
        return [line]
    return [line[: mark.start()].rstrip(), line[mark.end() :].strip()]
