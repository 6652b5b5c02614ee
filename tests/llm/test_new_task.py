"""A task that Nido does not ship works through every caller, once it is in the list."""

import json
import re

import pytest

from nido.api import feedback
from nido.errors import Refusal
from nido.failures.judging.model.judge import unjudged_turns
from nido.failures.judging.model.spending import spent_today
from nido.failures.models import Batch, JudgeChoice, Pattern
from nido.llm.answers import INTEGER, STRING, BatchAnswer, InvalidAnswer, object_schema
from nido.llm.task import ModelTask, Question, Scope, json_lines
from nido.pipeline.judging import reason_to_delay_run
from nido.pipeline.model_tasks import TASKS
from nido.pipeline.tasks import judge_with_model
from tests.support.answers import answer_to
from tests.support.model_judge import next_prompt, submit_answer, use_model
from tests.support.model_servers import anthropic_message, scripted_server
from tests.support.transcripts import corrected

CORRECTIONS = {"No, use pnpm here, not npm.": ("uses-npm", "Use pnpm."), "Never push to main.": ("pushes", "No push.")}


class NameAnswer(BatchAnswer):
    name: str


class NameTask(ModelTask):
    name = "name"
    item_name = "patterns"
    instructions = "Give this pattern a short name.\n"
    answer_type = NameAnswer
    schema = object_schema(batch=INTEGER, name=STRING)

    def find_questions(self, scope, max_size):
        for pattern in Pattern.objects.filter(repository=scope.repository, name="", recurrence__gt=0).order_by("pk"):
            yield Question({"Pattern": json_lines([pattern.title])}, size=1, subject={"pattern": pattern.pk})

    def store_answer(self, repository, batch, answer, model):
        Pattern.objects.filter(pk=batch.subject["pattern"]).update(name=answer.name)
        if len(answer.name) > 20:
            raise InvalidAnswer("the name is too long")
        return f"Name: {answer.name}."


def name_answer(prompt, name="Short"):
    return json.dumps({"batch": int(re.search(r"`batch` is (\d+)", prompt)[1]), "name": name})


def stored_names():
    return list(Pattern.objects.filter(recurrence__gt=0).order_by("pk").values_list("name", flat=True))


@pytest.fixture(autouse=True)
def name_task(repo):
    repo.ingest(*map(corrected, CORRECTIONS))
    submit_answer(repo.row, answer_to(next_prompt(repo.row), CORRECTIONS))
    repo.import_paths()
    usual_tasks, TASKS[1:] = TASKS[1:], [NameTask()]
    yield TASKS[-1]
    TASKS[1:] = usual_tasks


@pytest.fixture
def api(repo, settings):
    with scripted_server(lambda request: anthropic_message(name_answer(request.prompt))) as server:
        settings.JUDGE = settings.JUDGE | {"kind": "anthropic", "base_url": server.url, "api_key": "test-key"}
        use_model(repo.row)
        yield server


def test_a_scheduled_run_asks_through_the_transport_and_charges_the_budget(repo, api, name_task):
    assert (unjudged_turns(repo.row).count(), reason_to_delay_run(repo.row)) == (0, "")

    judge_with_model(repo.row.pk)

    assert (stored_names(), spent_today(repo.row)) == (["Short", "Short"], 2 * 120)
    assert [request.body["output_config"]["format"]["schema"] for request in api.requests] == [name_task.schema] * 2
    assert Batch.objects.filter(task="name", answered_by="claude-haiku-5-5").count() == 2


def test_the_daily_budget_stops_it(repo, api):
    use_model(repo.row, daily_tokens=200)

    judge_with_model(repo.row.pk)

    assert stored_names() == ["Short", ""]
    assert "today's budget has 80 left" in JudgeChoice.objects.get().trouble


def test_its_cost_is_in_the_estimate_on_the_judges_page(repo, signed_in, name_task):
    estimate = name_task.estimate(Scope(repo.row))

    assert estimate.items == 2
    assert signed_in.get("/judges/").context["estimate"]["tokens"] == estimate.tokens > 0


def test_an_invalid_answer_stores_nothing_and_the_question_is_asked_again(repo):
    prompt, _ = feedback.next_batch(repo.row, None, None, "name")

    with pytest.raises(Refusal, match="too long"):
        feedback.submit(repo.row, name_answer(prompt, "Long" * 6), "a test model")

    assert (stored_names(), feedback.next_batch(repo.row, None, None, "name")[0]) == (["", ""], prompt)
    assert feedback.submit(repo.row, name_answer(prompt), "a test model").endswith("Name: Short.")
    assert stored_names() == ["Short", ""]
