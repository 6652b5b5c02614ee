"""A guard as the rows of a form."""

from dataclasses import dataclass

from nido.guards.kinds import ACTIONS, KINDS, Field, Guard, to_form

_ACTION = Field("action", "Action", "A warning lets the call through.", "choice", ACTIONS)
_RARE = (
    Field("exempt", "Exempt paths", "One a line, as in .gitignore."),
    Field("message", "Message", "What the agent should do instead. Empty follows the fields.", "text"),
    Field("name", "Name", "Empty follows the fields.", "text"),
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
    fields = [(field, values.get(field.name, "")) for field in (*KINDS[kind].fields, _ACTION, *_RARE)]
    # What is neither needed nor in use is folded away, so that the diff stays in sight.
    rare = [row for row in fields if not (row[0].required or row[1] or row[0] is _ACTION)]
    labels = {name: described.label for name, described in KINDS.items()}
    return GuardForm(kind, labels, [row for row in fields if row not in rare], rare)
