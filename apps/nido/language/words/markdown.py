"""Read a section of a Markdown log as plain paragraphs, and find the commands in it."""

import re

from nido.language.words.prose import FENCED, MAX_LENGTH, without_comments

_SHORT_COMMAND = 80
_ITEM = re.compile(r"(?:[-*+]|\d{1,2}[.)]|#{1,6})\s+(?:\[[ x]\]\s+)?")
_NOT_PROSE = re.compile(r"---|\||>")
_BOLD = re.compile(r"(?<![\w/*`])\*\*([^*`\n]{1,200})\*\*(?![/*])")
_INLINE_CODE = re.compile(r"`([^`\n]{1,300})`")
_WRAP_INSIDE_WORDS = re.compile(r"(?<=[、-鿿，：；])\n(?=[、-鿿])|(?<=\w[-/])\n")
_SHELLS = {"", "bash", "sh", "shell", "zsh", "console", "powershell"}
_PROGRAM = re.compile(
    r"""(?:\w+=\S+\ )* (?: \./[\w./-]+ | (?:
        npm|npx|pnpm|yarn|bunx?|node|deno|tsc|eslint|prettier|jest|vitest|biome|python3?|pip3?|pipx|pipenv|uvx?|poetry
        |conda|pytest|tox|ruff|black|flake8|mypy|pre-commit|go|gofmt|golangci-lint|cargo|make|mise|mvn|gradle|dotnet
        |bundle|rake|rspec|composer|swift|git|gh|docker|docker-compose|podman|kubectl|terraform|curl|wget|grep|rg|sed
        |awk|cat|rm|sudo|brew|apt|apt-get|bash|sh|cd) ) (?:\ |$)""",
    re.VERBOSE,
)


def is_program_call(text: str) -> bool:
    """True for a well-known program, or for anything that is called with an option."""
    return bool(_PROGRAM.match(text) or re.match(r"[a-z][\w-]*(?: [\w:./-]+){0,4} --?[a-z]", text))


def paragraphs(markdown: str) -> list[str]:
    """Each paragraph or list item on one line. A short command stays with the sentence that introduces it."""
    text = FENCED.sub(_block_as_inline_code, without_comments(markdown[:MAX_LENGTH]))
    found: list[list[str]] = [[]]
    for line in map(str.strip, _BOLD.sub(r"\1", text).splitlines()):
        if line.startswith("\0"):
            introduction = next((lines for lines in reversed(found) if lines), [""])
            if introduction[-1].endswith((":", "：")):
                introduction.append(line[1:])
        elif not line or _NOT_PROSE.match(line):
            found.append([])
        elif item := _ITEM.match(line):
            found.append([line[item.end() :]])
        else:
            found[-1].append(line)
    return [_WRAP_INSIDE_WORDS.sub("", "\n".join(lines)).replace("\n", " ") for lines in found if lines]


def first_command(markdown: str) -> str:
    """The first command that stands complete on one line, in a code block or in backquotes."""
    for index, part in enumerate(FENCED.split(markdown[:MAX_LENGTH])):
        if index % 3 == 2:
            lines = _shell_lines(part)
            commands = lines[:1] if len(lines) == 1 or not "".join(lines).startswith("cd ") else []
        else:
            commands = _INLINE_CODE.findall(part)
        for command in commands:
            if is_program_call(command) and not re.search(r"<<|`|\\$", command):
                return command
    return ""


def _shell_lines(block: str) -> list[str]:
    label, _, body = block.partition("\n")
    lines = [line.strip().removeprefix("$ ") for line in body.splitlines()] if label.strip() in _SHELLS else []
    return [line for line in lines if line and not line.startswith("#")]


def _block_as_inline_code(block: re.Match[str]) -> str:
    lines = _shell_lines(block[2])
    if len(lines) == 1 and len(lines[0]) <= _SHORT_COMMAND and "`" not in lines[0]:
        return f"\n\0`{lines[0]}`\n\n"
    return "\n\n"
