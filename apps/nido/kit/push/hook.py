"""Installing the SessionEnd hook in the user's own Claude Code settings, never in a shared file."""

import os
import shlex
import stat
import sys
from pathlib import Path

from nido.errors import Refusal
from nido.formats.encoding import edit_text
from nido.formats.locations import claude_folder
from nido.formats.rulefiles.hooks import add_hook
from nido.kit.project import run_git, write_atomically
from nido.kit.push.checkout import Checkout, nido_home

_LOCAL_SETTINGS = ".claude/settings.local.json"


def install(checkout: Checkout, scope: str) -> Path:
    # Resolved, so that a link stays a link, and a link to a tracked file is seen for what it is.
    """Add the hook to the "local" or "user" settings, and return the path of that file."""
    path = Path(
        os.path.realpath(checkout.root / _LOCAL_SETTINGS if scope == "local" else claude_folder() / "settings.json")
    )
    if run_git(path.parent, "--literal-pathspecs", "ls-files", "--", path.name):
        other = "user" if scope == "local" else "local"
        raise Refusal(f"git tracks {path}, so the hook would reach other people. Try `--install-hook {other}`.")
    before, mode = (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) if path.exists() else (b"", None)
    after = edit_text(before, lambda text: add_hook(text, _hook_command(), {"SessionEnd": ()}, path.name))
    if scope == "local" and not run_git(checkout.root, "check-ignore", _LOCAL_SETTINGS):
        (checkout.git_folder / "info").mkdir(exist_ok=True)
        with (checkout.git_folder / "info" / "exclude").open("a") as excluded:
            excluded.write(f"\n/{_LOCAL_SETTINGS}\n")
    if after != before:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, after, mode)
    return path


def _hook_command() -> str:
    """Return the hook's command line, which does not depend on the agent's PATH or NIDO_HOME.

    The -P flag keeps Python from importing the checkout's own modules.
    """
    setting = f"NIDO_HOME={shlex.quote(str(nido_home()))} " if os.environ.get("NIDO_HOME") else ""
    return setting + shlex.join([sys.executable, "-P", "-m", "nido", "push", "--hook"])
