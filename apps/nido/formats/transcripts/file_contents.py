"""Removing file contents from a shell command before it is stored.

The result is part of a stored call's identity, so it should seldom change. That is why these fixed patterns are used,
and not `nido.formats.shell`, which is free to improve.
"""

import re

_HEREDOC = re.compile(r"""(?<!<)<<(-?)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\?([A-Za-z_][\w-]*+)(?!\s*\)\)))""")
_WRITES_MESSAGE = re.compile(r"\b(?:git commit|git tag|gh (?:pr|issue))\b")
_QUOTED = r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+")"""
_INTO_FILE = r"(?:>>?(?!&| ?/dev/null)|\|\s*(?:sudo )?tee\b)"
_PRINTED_INTO_FILE = re.compile(rf"\b(echo|printf) (?:{_QUOTED}|[^'\"<>|;&\n])++(?<!2)(?={_INTO_FILE})", re.DOTALL)
_INLINE_SCRIPT = re.compile(rf"(\b(?:python[\d.]*|node|ruby|perl) -[ce] ){_QUOTED}", re.DOTALL)
_REDIRECTED = re.compile(rf"(?<!2){_INTO_FILE}|\btee ")


def without_file_contents(command: str) -> str:
    """Return the command with "…" in place of patches, heredocs and text that it writes to a file."""
    if "*** Begin Patch" in command:
        command = re.sub(r"\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)", "…", command, flags=re.DOTALL)
    if "<<" in command:
        command = _without_heredocs(command)
    if "echo " in command or "printf " in command:
        command = _PRINTED_INTO_FILE.sub(r"\1 … ", command)
    if "write" in command:
        command = _INLINE_SCRIPT.sub(lambda script: f"{script[1]}…" if "write" in script[0] else script[0], command)
    return command


def writes_a_file(command: str) -> bool:
    return bool(_REDIRECTED.search(command))


def _without_heredocs(command: str) -> str:
    """Replace each heredoc's body. A commit or pull request message is kept, since a rule may be about it."""
    kept: list[str] = []
    terminator, indent = None, ""
    for line in command.split("\n"):
        if terminator is None:
            kept.append(line)
            if (opening := _HEREDOC.search(line)) and not _WRITES_MESSAGE.search(line, 0, opening.start()):
                terminator, indent = opening[2] or opening[3] or opening[4], "\t" if opening[1] else ""
                kept.append("…")
        elif line.lstrip(indent).removesuffix("\r") == terminator:
            kept.append(line)
            terminator = None
    return "\n".join(kept)
