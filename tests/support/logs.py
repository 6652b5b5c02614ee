"""Writing log entries."""


def heal(
    number=1, *, day="2026-07-01", name="missing_env_file", key="env.no_dotenv", count=1, status="verified", more=""
):
    return f"""## [HEAL-{day.replace("-", "")}-{number:03}] {name}

**Logged**: {day}T10:00:00Z
**Status**: {status}

### Failure
The check {name} stopped with an error.

### Fix
Copy `.env.example` to `.env` before starting the server.

### Verification
`make serve` passed.

### Metadata
- Pattern-Key: {key}
- Recurrence-Count: {count}
- Last-Seen: {day}
{more}
"""


def ledger_entry(
    heading="Use pnpm, not npm", *, count=1, last_seen="2026-06-20", status="open", fix="-", applied="-", to="-"
):
    return f"""## {heading}

- Recurrence: {count}
- First seen: 2026-06-01 / Last seen: {last_seen}
- Symptom: It went against "{heading}"
- Structural fix: {fix}
- Status: {status}
- Suggested destination: {to}
- Applied: {applied}

"""
