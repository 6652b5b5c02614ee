"""Building a commit with git's plumbing. No branch, index or working file is touched."""

import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from nido.proposals.change import FileChange
from nido.proposals.models import Decision, Revision
from nido.proposals.remedies import Remedy
from nido.repos.errors import Refusal
from nido.repos.policy import ForbiddenPath, check_writable
from nido.repos.tree import REGULAR, Tree

_MAX_SUBJECT = 72


def build_commit(tree: Tree, files: Sequence[FileChange], decision: Decision, revision: Revision) -> str:
    git, entries = tree.git, b""
    for file in files:
        check_writable(file.path)
        if tree.resolve(file.path) != file.path:
            raise ForbiddenPath(f"{file.path} now leads to another file.")
        item = tree.item(file.path)
        blob = git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=file.after)
        entries += f"{item.mode if item else REGULAR} {blob}\t{file.path}\0".encode()
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git.run("read-tree", tree.commit or "--empty", env=index)
        git.run("update-index", "-z", "--index-info", stdin=entries, env=index)
        root = git.text("write-tree", env=index)
    identity = {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in [("NAME", decision.reviewer_name), ("EMAIL", decision.reviewer_email)]
    }
    parent = ["-p", tree.commit] if tree.commit else []
    commit = git.text("commit-tree", *parent, root, stdin=_message(decision, revision).encode(), env=identity)
    _verify(tree, commit, files)
    return commit


def _verify(parent: Tree, commit: str, files: Sequence[FileChange]) -> None:
    listed = parent.git.text("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
    built = Tree(parent.git, commit)
    same_paths = set(filter(None, listed.split("\0"))) == {file.path for file in files}
    if not same_paths or any(built.read(file.path) != file.after for file in files):
        raise Refusal("The commit that git built differs from the approved diff, so it was not used.")


def _message(decision: Decision, revision: Revision) -> str:
    remedy = Remedy(revision.remedy).label.lower()
    rule = revision.rule.rstrip(".。")
    if revision.remedy == Remedy.INSTALL:
        return f"{rule}\n\nNido-Revision: {revision.digest}\n"
    subject = f"Add {remedy}: {rule}"
    if len(subject) > _MAX_SUBJECT:
        subject = textwrap.shorten(subject, _MAX_SUBJECT, placeholder="…")
        subject = subject if len(subject) > _MAX_SUBJECT / 2 else f"Add {remedy}: {rule}"[: _MAX_SUBJECT - 1] + "…"
    paragraphs = [f"Rule in {revision.path}: {revision.rule}", decision.verdict_reason]
    paragraphs += [f"Reviewer's reason: {decision.reason}"] if decision.reason else []
    body = "\n\n".join(textwrap.fill(text, 72, break_long_words=False, break_on_hyphens=False) for text in paragraphs)
    return f"{subject}\n\n{body}\n\nNido-Revision: {revision.digest}\n"
