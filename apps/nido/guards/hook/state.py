"""What guards remember during a session, in one small file for each session."""

# ruff: noqa: PTH103, PTH118, PTH119, PTH123
import json
import os

from nido.guards.hook.events import Json

STATE_FOLDER = "~/.cache/nido-guard"


class SessionState:
    """A context manager that locks the session's file, gives each guard's state by name, and saves it again."""

    def __init__(self, session_id: str) -> None:
        if not session_id:
            raise ValueError("the agent gave no session id")
        self.folder, self.name = os.path.expanduser(STATE_FOLDER), os.path.basename(session_id) + ".json"
        self.states: Json = {}

    def __enter__(self) -> Json:
        import fcntl  # here, because most guards keep no state

        os.makedirs(self.folder, 0o700, exist_ok=True)
        self.file = open(os.path.join(self.folder, self.name), "a+")
        fcntl.flock(self.file, fcntl.LOCK_EX)  # sub-agents share the session, and work at the same time
        self.file.seek(0)
        saved = self.file.read()
        self.file.truncate(0)  # before parsing, so that a damaged file causes only one warning
        self.states.update(json.loads(saved or "{}"))
        return self.states

    def __exit__(self, *error: object) -> None:
        with self.file:
            json.dump(self.states, self.file)
