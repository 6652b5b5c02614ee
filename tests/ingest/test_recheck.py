from nido.failures import amendments
from nido.ingest.duplicates import recheck_stored_turns
from nido.ingest.models import Turn
from tests.support.transcripts import corrected


def test_stored_turns_are_checked_again_without_their_files(repo):
    repo.ingest(corrected(), corrected(day="2026-07-02"), corrected("Carry on, please.", "2026-07-03"))
    first, second = Turn.objects.filter(text__contains="pnpm").order_by("time")
    amendments.add_evidence(repo.only_pattern(), "[Image #1]", first.time.date(), repo.reviewer)
    Turn.objects.filter(pk=second.pk).update(time=first.time)
    Turn.objects.filter(text="Carry on, please.").update(text='<cross-session-message from="a">Stop.')

    recheck_stored_turns(repo.row)

    withdrawn = Turn.objects.filter(withdrawn=True).values_list("text", flat=True)
    assert sorted(text[:14] for text in withdrawn) == ["<cross-session", "No, use pnpm h"]
