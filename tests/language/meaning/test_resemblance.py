import os
import tomllib
from pathlib import Path

import pytest

from nido.language.meaning import hub
from nido.language.meaning.comparison import MIN_COSINE, Relation, Subject, compare_subjects, text_to_embed

PAIRS = tomllib.loads(Path(__file__).with_name("rule_pairs.toml").read_text(encoding="utf-8"))
needs_embedding = pytest.mark.skipif(
    not hub.is_downloaded() and os.environ.get("CI") != "true", reason="the embedding model is not downloaded"
)

LOCKED = Subject("entry", ("sqlite_locked", "Parallel test workers wrote fixtures to one SQLite database at once."))
LOCKED_AGAIN = Subject(
    "entry", ("db-busy-in-ci", "The SQLite database reported a lock because several test workers share it in CI.")
)


def rule(text: str) -> Subject:
    return Subject("rule", (text,))


def complaint(text: str, reply: str = "") -> Subject:
    return Subject("complaint", (text, reply))


def relation(a: Subject, b: Subject, cosine: float | None) -> Relation:
    assert compare_subjects(a, b, cosine) == compare_subjects(b, a, cosine)
    assert 0 <= compare_subjects(a, b, cosine).strength <= 1
    return compare_subjects(a, b, cosine).relation


def cosine_of(a: Subject, b: Subject) -> float:
    ours, theirs = hub.load().embed([text_to_embed(a), text_to_embed(b)])
    return float(ours @ theirs)


@pytest.mark.parametrize(("a", "b"), PAIRS["same"])
def test_one_rule_in_other_words_joins_without_an_embedding(a: str, b: str) -> None:
    assert relation(rule(a), rule(b), None) is Relation.SAME
    assert relation(rule(a), Subject("entry", (b,)), None) is Relation.SAME


@pytest.mark.parametrize(("a", "b"), PAIRS["twin"])
def test_a_rule_that_is_nearly_the_same_is_offered(a: str, b: str) -> None:
    assert relation(rule(a), rule(b), 0.6) is Relation.TWIN


@pytest.mark.parametrize("cosine", [None, 0.99])
@pytest.mark.parametrize(("a", "b"), PAIRS["conflict"])
def test_opposite_rules_conflict(a: str, b: str, cosine: float | None) -> None:
    assert relation(rule(a), rule(b), cosine) is Relation.CONFLICT


@pytest.mark.parametrize("cosine", [None, 0.99])
@pytest.mark.parametrize(("a", "b"), PAIRS["apart"])
def test_rules_about_different_things_never_join(a: str, b: str, cosine: float | None) -> None:
    assert relation(rule(a), rule(b), cosine) in (Relation.TWIN, Relation.NONE)
    assert relation(Subject("entry", (a,)), Subject("entry", (b,)), cosine) in (Relation.TWIN, Relation.NONE)


def test_close_embeddings_alone_only_offer_a_merge() -> None:
    a, b = complaint("The sidebar flickers"), complaint("Scrolling feels janky")
    assert relation(a, b, 0.95) is Relation.TWIN
    assert relation(a, b, MIN_COSINE - 0.01) is Relation.NONE
    assert relation(a, b, None) is Relation.NONE


def test_the_wording_of_a_reply_joins_nothing() -> None:
    reply = "Understood, I will restore the header layout."
    assert relation(complaint("Too wide", reply), complaint("Purple?", reply), None) is Relation.NONE


def test_entries_join_on_meaning_and_terms_together() -> None:
    assert relation(LOCKED, LOCKED_AGAIN, 0.8) is Relation.SAME
    assert relation(LOCKED, LOCKED_AGAIN, 0.4) is Relation.TWIN
    assert relation(LOCKED, LOCKED_AGAIN, None) is Relation.NONE


def test_long_entries_about_different_missing_commands_stay_apart() -> None:
    a = Subject("entry", ("command not found: jq", "The release script stopped on a fresh runner image lacking jq."))
    b = Subject("entry", ("command not found: rg", "Searching sources from the nightly job on that runner needs rg."))
    assert relation(a, b, 0.95) is Relation.TWIN


def test_a_subject_with_no_wording_resembles_nothing() -> None:
    assert text_to_embed(Subject("complaint", ())) == ""
    assert relation(Subject("entry", ()), Subject("complaint", ()), None) is Relation.NONE


@needs_embedding
def test_a_translated_rule_is_offered_as_similar() -> None:
    a, b = rule("Do not edit generated files."), rule("生成されたファイルを編集しない。")
    assert relation(a, b, cosine_of(a, b)) is Relation.TWIN
