from datetime import date

import pytest

from nido.errors import Refusal
from nido.failures import amendments, undo_log
from nido.failures.grouping import candidates
from nido.failures.grouping.related import find_related_patterns
from nido.failures.models import Candidate, Grouping, Pattern
from nido.health.figures import get_figures
from nido.ingest.models import Entry, Turn
from nido.language.meaning import hub
from tests.support.logs import heal, ledger_entry
from tests.support.services import require
from tests.support.transcripts import corrected

PNPM, MAIN, LEDGER = "Use pnpm, not npm.", "Never push to main.", "Screenshots get committed"
AS_IMPORTED = {PNPM: 2, MAIN: 1, LEDGER: 3}


@pytest.fixture
def patterns(repo):
    repo.ingest(corrected(), corrected(day="2026-07-02"), corrected(MAIN))
    repo.ingest_log(ledger_entry(LEDGER, count=3), "ledger.md")
    return {pattern.title: pattern for pattern in repo.patterns()}


def counts(repo):
    repo.import_paths()
    return {p.title: p.recurrence for p in repo.patterns() if p.first_seen and p.status != "dismissed"}


def analyse_everything_again(repo):
    Turn.objects.update(judged_by="")
    Entry.objects.update(judged_by="")
    Grouping.objects.update(compared_by="", settled=False)
    repo.row.evidence_changed()


def newest(pattern):
    return [pattern.occurrences().first().pk]


CHANGES = {
    "rename": (lambda p, who: amendments.rename(p[MAIN], "Main", who), {PNPM: 2, "Main": 1, LEDGER: 3}),
    "dismiss": (lambda p, who: amendments.dismiss(p[MAIN], who), {PNPM: 2, LEDGER: 3}),
    "merge": (lambda p, who: amendments.merge(p[PNPM], p[MAIN], who), {PNPM: 3, LEDGER: 3}),
    "move": (lambda p, who: amendments.move(p[PNPM], newest(p[PNPM]), p[LEDGER], who), {PNPM: 1, MAIN: 1, LEDGER: 4}),
    "deny": (
        lambda p, who: amendments.mark_not_a_correction(p[PNPM], newest(p[PNPM]), who),
        {PNPM: 1, MAIN: 1, LEDGER: 3},
    ),
    "deny the last": (
        lambda p, who: amendments.mark_not_a_correction(p[MAIN], newest(p[MAIN]), who),
        {PNPM: 2, LEDGER: 3},
    ),
    "set aside": (
        lambda p, who: amendments.ignore_claim(p[LEDGER], *newest(p[LEDGER]), "A typo", who),
        {PNPM: 2, MAIN: 1, LEDGER: 0},
    ),
    "add": (
        lambda p, who: amendments.add_evidence(p[MAIN], "This went straight in", date(2026, 7, 5), who),
        {PNPM: 2, MAIN: 2, LEDGER: 3},
    ),
}


@pytest.mark.parametrize(("change", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_change_recounts_survives_any_later_analysis_and_can_be_undone(repo, patterns, change, expected):
    amendment = change(patterns, repo.reviewer)
    assert counts(repo) == expected
    assert {proposal.pattern.title for proposal in repo.queue()} == {title for title, n in expected.items() if n}
    assert get_figures(repo.row).weeks[-1].patterns == len(expected)

    analyse_everything_again(repo)
    assert counts(repo) == expected

    undo_log.undo(amendment)
    assert counts(repo) == AS_IMPORTED
    assert len(repo.queue()) == len(AS_IMPORTED)


def test_a_split_lifts_the_ban_on_a_note_and_is_never_joined_again(repo, patterns):
    amendments.move(patterns[PNPM], newest(patterns[PNPM]), None, repo.reviewer)
    analyse_everything_again(repo)
    repo.import_paths()

    assert [p.verdict for p in repo.patterns() if p.title == PNPM] == ["patch", "patch"]


def test_new_evidence_for_a_merged_pattern_goes_to_the_one_that_absorbed_it(repo, patterns):
    amendments.merge(patterns[PNPM], patterns[MAIN], repo.reviewer)

    repo.ingest(corrected("Do not push to main.", "2026-07-09"))

    assert counts(repo) == {PNPM: 4, LEDGER: 3}


def test_changes_to_one_pattern_are_undone_latest_first(repo, patterns):
    first = amendments.merge(patterns[PNPM], patterns[MAIN], repo.reviewer)
    amendments.merge(patterns[LEDGER], patterns[PNPM], repo.reviewer)

    with pytest.raises(Refusal, match="later one first"):
        undo_log.undo(first)


def test_opposites_are_flagged_and_different_keys_are_only_offered(repo):
    repo.ingest(corrected(PNPM), corrected("Use npm, not pnpm."))
    repo.ingest_log(heal(1, key="env.one") + heal(2, key="env.two"))

    one, pnpm = Pattern.objects.get(key="env.one"), Pattern.objects.get(title=PNPM)

    assert [pattern.title for pattern in find_related_patterns(pnpm).conflicts] == ["Use npm, not pnpm."]
    assert [pattern.key for pattern in find_related_patterns(one).similar] == ["env.two"]


def test_with_the_embedding_model_one_behaviour_is_joined_across_languages(repo, settings):
    require(hub.is_downloaded(), "The embedding model")
    repo.ingest(corrected("Always run the tests before committing."))
    repo.ingest(corrected("必ずコミット前にテストを実行してください", "2026-07-02"))
    settings.EMBEDDINGS = True
    repo.row.evidence_changed()

    repo.import_paths()

    assert repo.only_pattern().recurrence == 2
    assert all(Grouping.objects.values_list("vector", flat=True))


DOUBTFUL = "hmm, what about the changelog?"


def test_a_candidate_counts_only_once_a_person_says_yes(repo, patterns):
    repo.ingest(corrected(DOUBTFUL, "2026-07-08"))
    turn = Candidate.objects.get(turn__text=DOUBTFUL).turn
    assert counts(repo) == AS_IMPORTED

    yes = amendments.answer_candidate(turn, repo.reviewer, is_correction=True, repeats=patterns[MAIN])
    assert counts(repo)[MAIN] == 2

    undo_log.undo(yes)
    assert (counts(repo), Candidate.objects.filter(turn=turn).exists()) == (AS_IMPORTED, True)


def test_the_local_judge_learns_from_a_no(repo):
    repo.ingest(corrected(DOUBTFUL))
    amendments.answer_candidate(Candidate.objects.get().turn, repo.reviewer, is_correction=False, repeats=None)

    repo.ingest(corrected(DOUBTFUL, "2026-07-02"))

    assert not Candidate.objects.exists()


def test_a_week_offers_twenty_candidates_with_likely_recurrences_first(repo, patterns):
    repo.ingest(*(corrected(DOUBTFUL) for _ in range(25)))
    least_likely = Candidate.objects.order_by("score", "pk").first()
    amendments.answer_candidate(Candidate.objects.last().turn, repo.reviewer, is_correction=True, repeats=None)
    Candidate.objects.update(near=None)
    Candidate.objects.filter(pk=least_likely.pk).update(near=patterns[MAIN].grouping_set.get())

    offers = candidates.candidates_to_review(repo.row)

    assert (len(offers), offers[0]) == (candidates.WEEKLY_LIMIT - 1, (least_likely, patterns[MAIN]))


def test_undoing_a_yes_takes_it_out_of_a_pattern_that_was_acted_on(repo):
    repo.ingest(corrected(DOUBTFUL))
    yes = amendments.answer_candidate(Candidate.objects.get().turn, repo.reviewer, is_correction=True, repeats=None)
    repo.import_paths()
    no = amendments.mark_not_a_correction(repo.only_pattern(), newest(repo.only_pattern()), repo.reviewer)

    with pytest.raises(Refusal, match="later one first"):
        undo_log.undo(yes)
    for amendment in (no, yes):
        undo_log.undo(amendment)
        repo.import_paths()

    assert (counts(repo), Candidate.objects.count()) == ({}, 1)


def test_later_evidence_follows_what_was_split_off(repo, patterns):
    moved = newest(patterns[MAIN])
    amendments.merge(patterns[PNPM], patterns[MAIN], repo.reviewer)
    amendments.move(patterns[PNPM], moved, None, repo.reviewer)

    repo.ingest(corrected(MAIN, "2026-07-09"))

    assert counts(repo) == AS_IMPORTED | {MAIN: 2}


def test_undoing_a_merge_regroups_the_evidence_that_joined_after_it(repo, patterns):
    repo.ingest_log(heal(1))
    merge = amendments.merge(patterns[PNPM], Pattern.objects.get(key="env.no_dotenv"), repo.reviewer)
    repo.ingest_log(heal(1) + heal(2, day="2026-07-05", name="other_name"))

    undo_log.undo(merge)

    assert counts(repo) == AS_IMPORTED | {"Missing env file": 2}


def test_a_merge_cannot_be_undone_once_a_fix_for_it_is_committed(repo, patterns):
    merge = amendments.merge(patterns[PNPM], patterns[MAIN], repo.reviewer)
    repo.import_paths()
    repo.approve(patterns[PNPM].proposals.get())
    repo.deliver()

    with pytest.raises(Refusal, match="Split the evidence off"):
        undo_log.undo(merge)


def test_a_merge_does_not_bring_a_rejected_rule_back(repo):
    repo.ingest(corrected().ran("git push").said(MAIN))
    main, pnpm = repo.patterns()
    repo.reject(pnpm.proposals.get())

    amendments.merge(main, pnpm, repo.reviewer)
    repo.import_paths()

    assert repo.queue() == []
