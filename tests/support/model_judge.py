"""Fetching the judge's next prompt and submitting an answer, as `nido feedback` does."""

import json

from nido.api import feedback
from nido.failures.judging.model.consent import give_consent
from nido.llm.configuration import configured_connection


def next_prompt(repository, session=None):
    """Return the prompt, which is empty when no turn is left."""
    return feedback.next_batch(repository, session, None)[0]


def submit_answer(repository, answer, judge="a test model"):
    feedback.submit(repository, answer if isinstance(answer, str) else json.dumps(answer), judge)


def use_model(repository, **limits):
    """Agree to send turns to the configured model."""
    give_consent(repository, configured_connection(), **limits)
