from datetime import date

import pytest

from nido.failures.grouping.related import find_related_patterns
from nido.failures.models import Occurrence
from nido.repos.registration import add_repository
from tests.support.logs import heal, ledger_entry
from tests.support.transcripts import Transcript, corrected


def counts(pattern):
    return pattern.recurrence, pattern.evidenced, pattern.declared, pattern.verdict


def test_the_first_time_is_a_patch_and_the_second_a_process(repo):
    repo.ingest(corrected())
    first = repo.only_pattern()
    assert (first.verdict, first.reason) == (
        "patch",
        "Seen in 1 conversation. That is below the threshold of 2, so a note will do.",
    )

    repo.ingest(corrected("npmじゃなくてpnpmを使って", "2026-07-02"))

    second = repo.only_pattern()
    assert (second.pk, second.verdict) == (first.pk, "process")
    assert second.reason.startswith("Seen in 2 conversations.")


def test_the_threshold_is_the_repositorys(repo):
    repo.row.threshold = 3
    repo.row.save()

    repo.ingest(corrected(), corrected(day="2026-07-02"))

    assert repo.only_pattern().verdict == "patch"


def test_three_times_in_one_conversation_is_once(repo):
    repo.ingest(corrected().ran("npm ci").said("Use pnpm, not npm.").ran("npm test").said("Use pnpm, not npm!"))

    assert (repo.only_pattern().recurrence, repo.only_pattern().times_asked) == (1, 3)


@pytest.mark.parametrize(
    ("claimed", "last_seen", "days", "expected"),
    [
        (1, "2026-06-20", ["2026-07-01"], (2, 1, 2, "process")),
        (2, "2026-07-01", ["2026-06-20", "2026-07-01"], (2, 2, 2, "process")),
        (1, "2026-07-01", ["2026-07-01"], (1, 1, 1, "patch")),
        (3, "2026-07-01", [], (3, 0, 3, "process")),
    ],
)
def test_a_ledger_claims_what_happened_up_to_its_last_seen_day(repo, claimed, last_seen, days, expected):
    repo.ingest_log(ledger_entry(count=claimed, last_seen=last_seen), "ledger.md")
    repo.ingest(*(corrected(day=day) for day in days))

    assert counts(repo.only_pattern()) == expected


def test_days_are_those_of_the_repositorys_time_zone(repo):
    repo.row = add_repository(repo.row.path, "app", timezone="Pacific/Honolulu")
    repo.ingest_log(ledger_entry(last_seen="2026-06-30"), "ledger.md")

    repo.ingest(corrected(day="2026-07-01"))  # 09:00 UTC is still 30 June there

    assert (repo.only_pattern().recurrence, repo.only_pattern().last_seen) == (1, date(2026, 6, 30))


@pytest.mark.parametrize("second_count", [1, 2])
def test_counts_under_one_key_are_never_added_up(repo, second_count):
    repo.ingest_log(heal(1) + heal(2, day="2026-07-05", name="other_name", count=second_count))

    assert counts(repo.only_pattern()) == (2, 2, 2, "process")


def test_one_heal_can_declare_four(repo):
    repo.ingest_log(heal(count=4))

    assert counts(repo.only_pattern()) == (4, 1, 4, "process")
    assert repo.only_pattern().reason.startswith("A log says that it happened 4 times up to 2026-07-01.")


def test_entries_that_one_conversation_wrote_count_once(repo):
    repo.ingest_log(heal(1) + heal(2, name="again"))
    assert repo.only_pattern().evidenced == 2

    repo.ingest(Transcript().edited("HEALS.md", heal(1)).edited("HEALS.md", heal(2, name="again")))

    assert repo.only_pattern().evidenced == 1


def test_rewriting_a_log_does_not_adopt_its_old_entries(repo):
    log = heal(1, day="2026-05-01") + heal(2, name="again")
    repo.ingest_log(log)

    repo.ingest(Transcript().called("Write", file_path="HEALS.md", content=log))

    assert repo.only_pattern().evidenced == 2


def test_a_correction_a_heal_and_a_ledger_entry_can_be_one_pattern(repo):
    repo.ingest_log(
        heal(day="2026-06-25").replace(
            "Copy `.env.example` to `.env` before starting the server.", "Use pnpm instead of npm."
        )
    )
    repo.ingest_log(ledger_entry(), "ledger.md")

    repo.ingest(corrected())

    assert counts(repo.only_pattern()) == (3, 2, 3, "process")


def test_different_keys_and_opposite_rules_stay_apart(repo):
    repo.ingest_log(heal(1, key="env.one") + heal(2, key="env.two"))
    repo.ingest(corrected("No, use pnpm, not npm."), corrected("No, use npm, not pnpm."))

    assert [pattern.recurrence for pattern in repo.patterns()] == [1, 1, 1, 1]


def test_a_bare_complaint_is_a_correction_but_no_pattern(repo):
    repo.ingest(*(corrected("No, that's wrong. It is still broken.", day) for day in ("2026-07-01", "2026-07-02")))

    assert (Occurrence.objects.count(), repo.patterns()) == (2, [])


@pytest.mark.parametrize(
    "texts",
    [
        ("the linter is failing again", "the linter is failing again"),
        ("why did you touch the generated client?", "Do not touch the generated client, edit the schema instead."),
    ],
)
def test_a_complaint_that_states_no_rule_is_only_offered_as_similar(repo, texts):
    repo.ingest(*map(corrected, texts, ("2026-07-01", "2026-07-02")))

    first, second = repo.patterns()
    assert (first.recurrence, second.recurrence) == (1, 1)
    assert find_related_patterns(first).similar == [second]


def test_a_complaint_joins_a_rule_that_forbids_exactly_the_same(repo):
    complaint = corrected("why did you touch the generated client?")
    repo.ingest(complaint, corrected("Do not touch the generated client.", "2026-07-02"))

    assert repo.only_pattern().recurrence == 2


def test_a_tool_failure_is_a_pattern_only_if_it_recurs_and_a_rule_could_prevent_it(repo):
    def failing(day):
        transcript = Transcript(day).ran("yarn").failed("Exit code 127\ncommand not found: yarn")
        return (
            transcript.ran("pytest").failed("AssertionError: 1 != 2").edited("a").failed("File has not been read yet.")
        )

    repo.ingest(failing("2026-07-01"))
    assert repo.patterns() == []

    repo.ingest(failing("2026-07-02"))

    assert (repo.only_pattern().title, repo.only_pattern().recurrence) == ("command not found: yarn", 2)


def test_a_feature_request_is_not_a_failure(repo):
    repo.ingest_log("## [FEAT-20260701-001] dark_mode\n\n**Status**: pending\n\n### Requested Capability\nDark mode\n")

    assert (repo.row.entry_set.count(), repo.patterns()) == (1, [])


@pytest.mark.parametrize(("last_day", "due"), [("2026-07-20", True), ("2026-09-20", False)])
def test_promotion_is_due_after_three_times_in_thirty_days(repo, last_day, due):
    repo.ingest_log(heal(1) + heal(2, day="2026-07-10", count=2) + heal(3, day=last_day, count=3))

    assert repo.only_pattern().promotion_due is due


def test_a_ledgers_status_counts_until_the_behaviour_comes_back(repo):
    repo.ingest_log(ledger_entry(status="patched", applied="2026-06-21 CLAUDE.md"), "ledger.md")
    assert (repo.only_pattern().status, repo.queue()) == ("patched", [])

    repo.ingest(corrected())

    assert repo.only_pattern().has_regressed
    assert repo.only_proposal().remedy == "guard"


def test_patterns_that_people_acted_on_are_never_merged(repo):
    repo.ingest_log(heal(1, key="env.one") + heal(2, key="env.two", name="other"))
    for pattern in repo.patterns():
        pattern.pin()

    repo.ingest_log(heal(1, key="env.one") + heal(2, key="env.one", name="other"))

    assert [pattern.recurrence for pattern in repo.patterns()] == [1, 1]


def test_a_log_that_reports_a_recurrence_after_its_fix_reopens_the_pattern(repo):
    entry = ledger_entry(count=3, last_seen="2026-07-20", status="patched", applied="2026-06-02 CLAUDE.md")

    repo.ingest_log(entry, "ledger.md")

    assert repo.only_proposal().pattern.has_regressed
