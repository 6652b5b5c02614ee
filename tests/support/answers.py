"""Answering a batch as a model would. As a program, it is a judge command: the prompt in, the answer out."""

import json
import re
import sys


def turns_in(prompt):
    return [json.loads(line) for line in prompt.split("\n") if line.startswith('{"id"')]


def answer_to(prompt, knows):
    """`knows` gives the pattern and the rule for each text that is a correction."""
    turns = turns_in(prompt)
    return {
        "batch": int(re.findall(r"`batch` is (\d+)", prompt)[-1]),
        "corrections": [
            {"turn": turn["id"], "pattern": knows[turn["person"]][0], "rule": knows[turn["person"]][1]}
            for turn in turns
            if turn["person"] in knows
        ],
        "others": [turn["id"] for turn in turns if turn["person"] not in knows],
        "merges": [],
    }


if __name__ == "__main__":
    print(json.dumps(answer_to(sys.stdin.read(), json.loads(sys.argv[1]))))
