import json

import pytest

from nido.failures.judging.model import spending
from nido.failures.judging.model.judge import unjudged_turns
from nido.pipeline.judging import judge_buffer, why_the_model_waits
from tests.support.answers import answer_to
from tests.support.model_servers import anthropic_message, scripted_server
from tests.support.transcripts import Transcript, corrected


@pytest.fixture
def api(repo, settings, clock):
    clock("2026-07-01T09:10Z")
    settings.JUDGE_BATCH, settings.JUDGE_BUFFER = 2, 9
    with scripted_server() as server:
        settings.JUDGE = settings.JUDGE | {"kind": "anthropic", "base_url": server.url, "api_key": "test-key"}
        server.will(lambda request: anthropic_message(json.dumps(answer_to(request.prompt, {}))))
        spending.choose_judge(repo.row, uses_model=True, daily_tokens=None)
        yield server


def make_transcripts(count):
    return [Transcript().said(f"Add page {number}.") for number in range(count)]


def test_a_few_turns_wait_for_more_but_not_for_ever(repo, api, clock):
    repo.ingest(*make_transcripts(8))
    assert "It waits for 9 turns" in why_the_model_waits(repo.row)

    clock("2026-07-01T10:01Z")
    assert why_the_model_waits(repo.row) == ""

    clock("2026-07-01T09:10Z")
    repo.ingest(*make_transcripts(1))
    assert why_the_model_waits(repo.row) == ""


@pytest.mark.parametrize("make", [corrected, lambda: Transcript().said("Go").ran("make").failed("Disk is full")])
def test_a_repeat_does_not_wait(repo, api, make):
    repo.ingest(make(), make())
    assert why_the_model_waits(repo.row)

    repo.ingest(make())

    assert why_the_model_waits(repo.row) == ""


def test_the_cap_and_the_cool_down_delay_turns_and_drop_none(repo, api, settings, clock):
    settings.JUDGE_HOURLY_CAP = 3
    repo.ingest(*make_transcripts(10))

    assert (judge_buffer(repo.row), "cap of 3" in why_the_model_waits(repo.row)) == (6, True)
    settings.JUDGE_HOURLY_CAP = 4
    assert "less than 10 minutes ago" in why_the_model_waits(repo.row)

    clock("2026-07-01T10:11Z")
    assert (why_the_model_waits(repo.row), judge_buffer(repo.row), unjudged_turns(repo.row).count()) == ("", 4, 0)
