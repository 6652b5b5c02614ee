"""Installing the SessionEnd hook, in settings that are the person's own."""

import os
import shlex
import stat
import sys
from pathlib import Path

from nido.errors import Refusal
from nido.formats.encoding import edit_text
from nido.formats.locations import claude_folder
from nido.formats.rulefiles.hooks import with_hook
from nido.kit.project import git, write_whole
from nido.kit.push.checkout import Checkout, home

_LOCAL = ".claude/settings.local.json"


def install(checkout: Checkout, scope: str) -> Path:
    # Resolved, so that a link stays a link, and a link to a tracked file is seen for what it is.
    path = Path(os.path.realpath(checkout.root / _LOCAL if scope == "local" else claude_folder() / "settings.json"))
    if git(path.parent, "--literal-pathspecs", "ls-files", "--", path.name):
        other = "user" if scope == "local" else "local"
        raise Refusal(f"git tracks {path}, so the hook would reach other people. Try `--install-hook {other}`.")
    before, mode = (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) if path.exists() else (b"", None)
    after = edit_text(before, lambda text: with_hook(text, _command(), {"SessionEnd": ()}, path.name))
    if scope == "local" and not git(checkout.root, "check-ignore", _LOCAL):
        (checkout.git_folder / "info").mkdir(exist_ok=True)
        with (checkout.git_folder / "info" / "exclude").open("a") as excluded:
            excluded.write(f"\n/{_LOCAL}\n")
    if after != before:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, after, mode)
    return path


def _command() -> str:
    """The agent may not share this shell's PATH or NIDO_HOME. -P keeps the checkout's own modules from loading."""
    setting = f"NIDO_HOME={shlex.quote(str(home()))} " if os.environ.get("NIDO_HOME") else ""
    return setting + shlex.join([sys.executable, "-P", "-m", "nido", "push", "--hook"])
