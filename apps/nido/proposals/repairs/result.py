"""Reading what an agent has changed, and checking it against the path policy and the limits."""

import os
import re
from pathlib import Path

from django.conf import settings

from nido.errors import Refusal
from nido.formats.redaction import REDACTED, redact
from nido.proposals.change import FileChange
from nido.repos.git import Git
from nido.repos.models import Repository
from nido.repos.policy import check_repairable
from nido.repos.tree import EXECUTABLE, REGULAR, Tree

_ABSENT, _MAX_FILES, _MAX_BYTES = "000000", 30, 200_000
_MUST_NOT_BE_IGNORED = re.compile(
    r"(\.claude/(hooks|skills|rules)|scripts)/(?!.*node_modules/).*\.(md|sh|py|js|mjs|ts)|\.claude/(guards|settings)\.json"
)


def collect_changes(work: Path, fresh: Git, tree: Tree, repository: Repository) -> list[FileChange]:
    """Return the changes in the agent's clone `work` and copy them into `fresh`, or raise Refusal with what is wrong.

    `fresh` is a clone that the agent has never seen: git would obey whatever it wrote into its own `.git`.
    """
    fresh.run(f"--work-tree={work}", "add", "--all")
    fields = fresh.run_text("diff-index", "--cached", "--no-renames", "-z", "HEAD").split("\0")[:-1]
    changed = {path: info.lstrip(":").split() for info, path in zip(fields[::2], fields[1::2], strict=True)}
    # A file that was committed before its line-end attribute looks changed to git, though nobody touched it.
    for path in [path for path, info in changed.items() if info[0] == info[1] and _is_untouched(work, path, tree)]:
        fresh.run("reset", "--quiet", "HEAD", "--", path)
        del changed[path]
    ignored = fresh.run_text(
        f"--work-tree={work}", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", ".claude", "scripts"
    )
    for path in (path for path in ignored.split("\0") if _MUST_NOT_BE_IGNORED.fullmatch(path)):
        raise Refusal(f"git ignores {path}, so it cannot be part of the change.")
    if not changed:
        raise Refusal("No file was changed.")
    for path, (old_mode, mode, *_) in changed.items():
        _check_path_and_mode(path, old_mode, mode, tree, repository)
    counts = fresh.run_text("diff-index", "--cached", "--no-renames", "--numstat", "HEAD").splitlines()
    lines = sum(int(count) for row in counts for count in row.split("\t")[:2] if count.isdecimal())
    if lines > settings.REPAIR_MAX_LINES or len(changed) > _MAX_FILES:
        most = f"{settings.REPAIR_MAX_LINES} lines in {_MAX_FILES} files"
        raise Refusal(f"The change has {lines} lines in {len(changed)} files; the most that is reviewed is {most}.")
    files = [_read_change(path, info[1], info[3], fresh, tree) for path, info in changed.items()]
    for file in files:
        if file.after is None:
            (fresh.directory / file.path).unlink()
        else:
            fresh.run("checkout-index", "--force", "--", file.path)
    return files


def _is_untouched(work: Path, path: str, tree: Tree) -> bool:
    return (work / path).is_file() and (work / path).read_bytes() == tree.read(path)


def _check_path_and_mode(path: str, old_mode: str, mode: str, tree: Tree, repository: Repository) -> None:
    check_repairable(path, repository.open_paths)
    if not {old_mode, mode} <= {REGULAR, EXECUTABLE, _ABSENT} or tree.resolve(path) != path:
        raise Refusal(f"{path} is not a regular file.")
    if mode == _ABSENT and not repository.may_delete:
        raise Refusal(f"{path} was deleted, and no file may be deleted here.")
    if _ABSENT not in (old_mode, mode) and old_mode != mode:
        raise Refusal(f"The mode of {path} was changed, which a diff here cannot show.")


def _read_change(path: str, mode: str, blob: str, fresh: Git, tree: Tree) -> FileChange:
    if mode == _ABSENT:
        return FileChange(path, tree.read(path), None)
    if int(fresh.run_text("cat-file", "-s", blob)) > _MAX_BYTES:
        raise Refusal(f"{path} is too large to review.")
    file = FileChange(path, tree.read(path), fresh.run("cat-file", "blob", blob), executable=mode == EXECUTABLE)
    before, after = ((data or b"").decode(errors="replace") for data in (file.before, file.after))
    if "\0" in after or "\ufffd" in before + after:
        raise Refusal(f"{path} is not text in UTF-8.")
    if after.startswith("\ufeff") != before.startswith("\ufeff"):
        raise Refusal(f"The byte-order mark of {path} was changed, which a diff here cannot show.")
    secrets = (value for name in settings.REPAIR_ENV if len(value := os.environ.get(name, "")) > 12 and value[0] != "/")
    if redact(after).count(REDACTED) > redact(before).count(REDACTED) or any(value in after for value in secrets):
        raise Refusal(f"{path} seems to hold a secret.")
    return file
