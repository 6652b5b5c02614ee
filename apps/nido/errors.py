"""The one kind of error that is shown to people."""


class Refusal(Exception):
    """Something cannot be done. The message is a plain sentence that says why."""
