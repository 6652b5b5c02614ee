"""Fetching the judge's next prompt and submitting an answer, as `nido feedback` does."""

import json

from nido.api import feedback


def next_prompt(repository, session=None):
    """Return the prompt, which is empty when no turn is left."""
    return feedback.next_batch(repository, session, None)[0]


def submit_answer(repository, answer, judge="a test model"):
    feedback.submit(repository, answer if isinstance(answer, str) else json.dumps(answer), judge)
