from nido.proposals.drafting.refresh import request_proposal
from nido.proposals.gate.revisions import preview
from tests.support.logs import heal, ledger_entry
from tests.support.transcripts import Transcript, corrected


def test_a_note_becomes_a_mechanism_when_the_behaviour_recurs(repo):
    repo.ingest(corrected())
    note = repo.only_proposal()
    assert (note.remedy, note.rule) == ("note", "Use pnpm, not npm.")

    repo.ingest(corrected(day="2026-07-02"))

    assert (repo.only_proposal().pk, repo.only_proposal().remedy) == (note.pk, "guard")


def test_where_the_evidence_gives_no_rule_the_reviewer_is_asked(repo):
    repo.ingest(*(Transcript(d).ran("yarn").failed("command not found: yarn") for d in ("2026-07-01", "2026-07-02")))
    proposal = repo.only_proposal()
    assert (proposal.rule, preview(proposal).change) == ("", None)

    shown = repo.revise(proposal, rule="Use pnpm, not yarn.")

    assert b"- [ ] Use pnpm, not yarn.\n  - When: " in shown.change.files[0].after


def test_new_evidence_never_replaces_a_reviewers_wording_or_destination(repo):
    repo.ingest(corrected())
    repo.revise(repo.only_proposal(), "db/README.md", rule="Install with pnpm only.")

    repo.ingest(corrected(day="2026-07-02"))

    assert (repo.only_proposal().rule, repo.only_proposal().destination) == ("Install with pnpm only.", "db/README.md")


def test_a_first_heal_that_was_fixed_on_the_spot_gets_a_proposal_only_when_asked_for(repo):
    repo.ingest_log(heal())
    assert repo.queue() == []

    request_proposal(repo.only_pattern())
    repo.ingest(Transcript().said("Hello"))

    assert repo.only_proposal().rule == "Copy `.env.example` to `.env` before starting the server."


def test_an_abandoned_fix_is_never_offered_as_the_rule(repo):
    repo.ingest_log(heal(status="abandoned", count=2))

    assert repo.only_proposal().rule == ""


def test_a_rejected_proposal_stays_away_until_its_pattern_recurs(repo, signed_in):
    repo.ingest(corrected())
    repo.reject(repo.only_proposal(), "A one-off")
    repo.ingest(Transcript().said("Hello"))
    assert repo.queue() == []

    repo.ingest(corrected(day="2026-07-02"))

    assert "A one-off" in signed_in.get(repo.only_proposal().get_absolute_url()).text


def test_the_queue_puts_the_most_frequent_first_and_first_times_last(repo):
    days = ["2026-07-01", "2026-07-02", "2026-07-03"]
    repo.ingest(corrected("Never push to main.", "2026-08-01"), *(corrected(day=day) for day in days[:2]))
    repo.ingest(*(corrected("Don't edit applied migrations.", day) for day in days))

    assert [proposal.pattern.recurrence for proposal in repo.queue()] == [3, 2, 1]


def test_a_logs_own_destination_and_structural_fix_are_taken_as_they_are(repo):
    repo.ingest_log(ledger_entry(count=2, fix="Run `make lock` before committing", to="db/README.md"), "ledger.md")

    rule, pointer = preview(repo.only_proposal()).change.files

    assert (rule.path, rule.after) == (
        "db/README.md",
        b"## Pre-flight checks\n\n- [ ] Run `make lock` before committing\n",
    )
    assert pointer.path == "db/CLAUDE.md"


def test_the_skill_that_was_in_use_is_suggested(repo):
    repo.ingest(Transcript().called("Skill", skill="release").ran("git tag v1").said("Never tag without a changelog."))

    assert repo.only_proposal().destination == ".claude/skills/release/SKILL.md"


def test_a_proposal_that_was_worked_on_leaves_the_queue_with_its_pattern_and_keeps_its_wording(repo):
    repo.ingest_log(ledger_entry(), "ledger.md")
    repo.revise(repo.only_proposal(), rule="Install with pnpm only.")

    repo.ingest_log(ledger_entry(status="structured"), "ledger.md")
    assert repo.queue() == []

    repo.ingest_log(ledger_entry(), "ledger.md")
    assert repo.only_proposal().rule == "Install with pnpm only."


def test_complaints_that_word_no_rule_are_given_none(repo):
    repo.ingest(corrected("the build is failing"), corrected("that is way over-engineered", "2026-07-02"))

    assert {(proposal.rule, proposal.verdict) for proposal in repo.queue()} == {("", "patch")}
