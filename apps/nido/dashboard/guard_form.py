"""The rows of the form in which a reviewer edits a guard."""

from dataclasses import dataclass

from nido.guards.definitions import KINDS
from nido.guards.definitions.base import EXEMPT, Field
from nido.guards.examples import ACTIONS
from nido.guards.form_values import to_form
from nido.guards.hook.events import Guard

_ACTION = Field("action", "Action", "A warning lets the call through.", "choice", ACTIONS)
_COMMON_FIELDS = (
    EXEMPT,
    Field("message", "Message", "What the agent should do instead. Leave empty for a default.", "text"),
    Field("name", "Name", "Leave empty for a default.", "text"),
    Field("must_block", "Must block", "Your own examples, one a line. Join steps with ->."),
    Field("must_allow", "Must allow", "Your own examples, one a line."),
)


@dataclass(frozen=True)
class GuardForm:
    kind: str
    kinds: dict[str, str]
    usual: list[tuple[Field, str]]
    rare: list[tuple[Field, str]]


def guard_form(guard: Guard) -> GuardForm:
    values = to_form(guard)
    kind = values["kind"] if values["kind"] in KINDS else next(iter(KINDS))
    fields = [(field, values.get(field.name, "")) for field in (*KINDS[kind].fields, _ACTION, *_COMMON_FIELDS)]
    # Optional, empty fields are collapsed, so that the diff stays visible.
    rare = [row for row in fields if not (row[0].required or row[1] or row[0] is _ACTION)]
    labels = {name: definition.label for name, definition in KINDS.items()}
    return GuardForm(kind, labels, [row for row in fields if row not in rare], rare)
