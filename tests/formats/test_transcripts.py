import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nido.formats.transcripts import reader
from nido.formats.transcripts.reader import read_transcript
from tests.support.transcripts import REFUSED, Transcript, corrected

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "transcript.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.bytes)
        return read_transcript(path)

    return read


def typed_texts(reading):
    return [turn.text for turn in reading.excerpt.turns if not turn.withdrawn]


def test_a_turn_is_kept_with_the_action_before_it_and_the_reply_after_it(read):
    transcript = Transcript().said("Release it.").called("Skill", skill="release").ran("git tag v1")
    transcript.called("Read", file_path="/srv/app/x").said("Not yet!")
    transcript.message("assistant", [{"type": "thinking", "thinking": "Too early."}]).replied("Sorry.").replied(
        "Later."
    )

    turn = read(transcript).excerpt.turns[1]

    assert [(action.tool, action.target) for action in turn.actions] == [("Skill", "release"), ("Bash", "git tag v1")]
    assert (turn.line, turn.skill, turn.thinking, turn.reply) == (5, "release", "Too early.", "Sorry.")
    assert turn.record_id == transcript.records[4]["uuid"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Skill text", {"isMeta": True}),
        ("A summary", {"isCompactSummary": True}),
        ("Search the code", {"isSidechain": True}),
        ("<task-notification>done</task-notification>", {}),
        ("<local-command-stdout>ok</local-command-stdout>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ("<bash-stdout>a</bash-stdout>", {}),
        ('<teammate-message teammate_id="a">No, use B</teammate-message>', {}),
        ('<cross-session-message from="a">No, use B</cross-session-message>', {}),
        ("<agent-notification>done</agent-notification>", {}),
        ("No, use B", {"origin": {"kind": "peer"}}),
        ("No, use B", {"origin": {"kind": "plugin", "name": "lint"}}),
        ("No, use B", {"entrypoint": "sdk-cli"}),
        ('<channel source="ci" run="7">The build failed</channel>', {"isMeta": True}),
        ("[Image #1]", {}),
        ("Stop hook feedback:\n[lint]: never do that", {}),
        ("PreToolUse:Bash hook error: blocked", {}),
        ("Implement the following plan:\n\nNever use A", {}),
        ("[Request interrupted by user for tool use]", {}),
        ("<system-reminder>Never say so</system-reminder>", {}),
        ("<command-name>/clear</command-name>\n<command-args></command-args>", {}),
    ],
)
def test_a_programs_words_are_no_turn(read, text, flags):
    assert typed_texts(read(Transcript().said(text, **flags))) == []


@pytest.mark.parametrize("flags", [{"origin": {"kind": "peer"}}, {"entrypoint": "sdk-cli"}, {"isMeta": True}])
def test_a_programs_words_are_no_turn_when_they_pass_through_the_queue(read, flags):
    assert typed_texts(read(Transcript().queue("enqueue", "Use B").queue("dequeue").said("Use B", **flags))) == []


def test_an_attachment_from_another_agent_is_no_turn(read):
    attachment = {"type": "queued_command", "commandMode": "prompt", "prompt": "Use B", "origin": {"kind": "peer"}}
    transcript = Transcript().ran("make").queue("enqueue", "Use B").queue("remove")

    assert typed_texts(read(transcript.record("attachment", uuid="attachment-1", attachment=attachment))) == []


def test_people_type_through_apps_and_chats_and_after_a_script_has_begun(read):
    chat = '<channel source="chat" chat_id="1" user="dev">\nUse tabs.\n</channel>'
    scripted = Transcript().said("Write a message.", entrypoint="sdk-cli").replied("Done.")

    assert typed_texts(read(Transcript().said("Use tabs.", entrypoint="sdk-ts"))) == ["Use tabs."]
    assert typed_texts(read(scripted.said("Use tabs.", entrypoint="sdk-cli"))) == ["Use tabs."]
    assert typed_texts(read(Transcript().said(chat, isMeta=True, origin={"kind": "channel"}))) == ["Use tabs."]


def test_text_beside_a_result_is_a_persons_only_if_the_call_could_ask_for_permission(read):
    transcript = Transcript().called("ToolSearch", query="a").result("ok", {"type": "text", "text": "Tool loaded."})
    transcript.edited("a.py").result("ok", {"type": "text", "text": "and test it"})

    assert typed_texts(read(transcript)) == ["and test it"]


@pytest.mark.parametrize(
    ("answer", "notes", "typed"),
    [
        ("Yes, all", None, []),
        ("Later, Yes, all", None, []),
        ("Yes, but use tabs", None, ["Yes, but use tabs"]),
        ("Later, use tabs", "use tabs", ["use tabs"]),
        ("Later", "use tabs", ["use tabs"]),
    ],
)
def test_only_a_persons_own_words_in_answer_to_a_question_are_a_turn(read, answer, notes, typed):
    options = [{"label": "Yes, all"}, {"label": "Later"}]
    transcript = Transcript().called("AskUserQuestion", questions=[{"question": "Format?", "options": options}])
    result = {"answers": {"Format?": answer}, "annotations": {"Format?": {"notes": notes}}}
    transcript.result("Answered.").records[-1]["toolUseResult"] = result

    assert [(turn.agent_said, turn.text) for turn in read(transcript).excerpt.turns] == [("Format?", t) for t in typed]


@pytest.mark.parametrize("length", [5_000, 100_000])
def test_a_long_turn_keeps_its_start_and_its_end(read, length):
    [text] = typed_texts(read(Transcript().said(f"See this log: {'line ' * (length // 5)}{TOKEN} Never skip tests.")))

    assert (text[:13], text[-28:], len(text)) == ("See this log:", "[REDACTED] Never skip tests.", 4000)


def test_a_queued_prompt_is_one_turn_whatever_is_written_before_it_is_sent(read):
    transcript = Transcript().ran("make").queue("enqueue", "Use tabs.").queue("dequeue").ran("ls").replied("Done.")

    assert typed_texts(read(transcript.said("Use tabs."))) == ["Use tabs."]


def test_a_prompt_that_a_hook_or_an_error_stopped_is_one_turn_when_it_is_sent_again(read):
    transcript = Transcript().said("Use tabs.").said("Operation stopped by hook: busy").said("Use tabs.")
    transcript.replied("API Error: 529", isApiErrorMessage=True).said("Use tabs.")

    assert typed_texts(read(transcript)) == ["Use tabs."]


@pytest.mark.parametrize(
    "content",
    [
        "<system-reminder>Be careful</system-reminder>\nUse tabs.",
        "Use tabs.<ide_selection>line 1\nline 2</ide_selection>",
        [{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}, {"type": "text", "text": "Use tabs."}],
        [{"type": "image", "source": {"data": "AAAA"}}, {"type": "text", "text": "Use tabs."}],
        [{"type": "tool_result", "tool_use_id": "x", "content": "ok"}, {"type": "text", "text": "Use tabs."}],
        "[Image #1] Use tabs. [Image #2]",
        "<command-name>/fix</command-name>\n<command-args>Use tabs.</command-args>",
    ],
)
def test_a_persons_words_are_found_inside_wrappers(read, content):
    assert typed_texts(read(Transcript().said(content))) == ["Use tabs."]


def test_the_reason_for_a_refusal_is_a_turn_and_the_refusal_is_no_failure(read):
    note = "\n\nNote: The user's next message may contain a correction or preference."
    transcript = Transcript().ran("git push").refused(f"Not to main.{note}").ran("ls").failed(REFUSED)
    transcript.ran("ask").refused("The user wants to clarify these questions.")

    excerpt = read(transcript).excerpt

    assert [(turn.kind, turn.text, turn.actions[-1].target) for turn in excerpt.turns] == [
        ("refusal", "Not to main.", "git push")
    ]
    assert excerpt.failures == []


def test_text_typed_mid_turn_counts_once_whichever_records_carry_it(read):
    transcript = Transcript().ran("make")
    transcript.queue("enqueue", "only queued").queue("remove").replied("Noted.")
    transcript.queue("enqueue", "sent later").queue("dequeue").said("sent later").replied("Yes.")
    transcript.queue("enqueue", "attached").queue("remove")
    attachment = {"type": "queued_command", "commandMode": "prompt", "prompt": "attached"}
    transcript.record("attachment", uuid="attachment-1", attachment=attachment).replied("Fine.")
    transcript.queue("enqueue", "taken back").queue("popAll", "taken back")
    transcript.queue("enqueue", "<task-notification>x</task-notification>").queue("remove")
    transcript.record("attachment", attachment=attachment | {"commandMode": "task-notification", "prompt": "done"})

    turns = [turn for turn in read(transcript).excerpt.turns if not turn.withdrawn]

    assert [(turn.text, turn.line, turn.reply) for turn in turns] == [
        ("only queued", 2, "Noted."),
        ("sent later", 7, "Yes."),
        ("attached", 11, "Fine."),
    ]


def test_a_queued_message_is_one_turn_however_late_or_long_its_repeat(read):
    attachment = {"type": "queued_command", "commandMode": "prompt", "prompt": "/tmp is the wrong place"}
    transcript = Transcript().ran("make").queue("enqueue", attachment["prompt"]).queue("remove").ran("ls")
    transcript.record("attachment", uuid="attachment-1", attachment=attachment)
    transcript.queue("enqueue", "a " * 1500 + "a").queue("enqueue", "b " * 1500 + "b").queue("dequeue").queue("dequeue")
    transcript.said("a " * 1500 + "a\n" + "b " * 1500 + "b")

    assert [text[:8] for text in typed_texts(read(transcript))] == ["/tmp is ", "a a a a "]


def test_a_person_may_talk_about_hooks_and_repeat_what_was_ignored(read):
    text = "Fix hook error: do not use --no-verify"
    transcript = Transcript().said(text).ran("git commit --no-verify").replied("Done.")

    assert typed_texts(read(transcript.said("[Request interrupted by user]").said(text))) == [text, text]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("echo 'a > CONTENTS' > a.py && make", "echo … > a.py && make"),
        ('printf "%s" CONTENTS | tee b.py', "printf … | tee b.py"),
        ("""python -c 'open("a", "w").write("CONTENTS")'""", "python -c …"),
        (
            "cat > d <<'1-END' && git commit\nCONTENTS\n  1-END\nMORE\n1-END\nls",
            "cat > d <<'1-END' && git commit\n…\n1-END\nls",
        ),
        ("apply_patch *** Begin Patch\n+CONTENTS\n*** End Patch", "apply_patch …"),
        ("echo $((1<<n)) 2>/dev/null\nls", None),
        ("git commit -m \"$(cat <<'EOF'\nA message\nEOF\n)\"", None),
    ],
)
def test_a_command_is_kept_without_what_it_writes_into_files(read, command, kept):
    [call] = read(Transcript().ran(command)).excerpt.calls

    assert json.loads(call.arguments) == {"command": kept or command}


def test_a_prompt_that_was_interrupted_and_sent_again_is_one_turn(read):
    transcript = Transcript().ran("npm i").said("Use pnmp for this project").replied("What?")
    transcript.said("[Request interrupted by user]").said("Use pnpm for this project")
    transcript.said("[Request interrupted by user]").said("Actually, fix the header first.")

    reading = read(transcript)

    assert typed_texts(reading) == ["Use pnpm for this project", "Actually, fix the header first."]
    assert reading.excerpt.turns[1].actions[0].target == "npm i"


def test_file_contents_and_secrets_are_never_kept(read):
    transcript = Transcript().said(f"Use {TOKEN}").called("Write", file_path="/srv/app/a.py", content="CONTENTS")
    transcript.ran("cat > b.py <<'END'\nCONTENTS\nEND\nmake").result("CONTENTS")
    transcript.called("mcp__db__connect", password="my hunter2 phrase", port=5432, newText="CONTENTS").failed(
        f"Error: bad key {TOKEN}"
    )
    transcript.said("Again").replied(f"I used {TOKEN}")

    reading = read(transcript)

    assert not any(text in repr(reading) for text in ("CONTENTS", TOKEN, "hunter2"))
    assert [json.loads(call.arguments) for call in reading.excerpt.calls] == [
        {"file_path": "/srv/app/a.py"},
        {"command": "cat > b.py <<'END'\n…\nEND\nmake"},
        {"password": "[REDACTED]", "port": 5432},
    ]


def test_a_value_is_redacted_when_another_argument_names_it_as_a_secret(read):
    [call] = read(Transcript().called("set_variable", name="DB_PASSWORD", value="tulip")).excerpt.calls

    assert json.loads(call.arguments) == {"name": "DB_PASSWORD", "value": "[REDACTED]"}


def test_log_ids_are_noted_where_they_are_written_not_where_they_are_read(read):
    old, new = "## [HEAL-20260601-001] old", "## [HEAL-20260701-002] new"
    transcript = Transcript().called("Edit", file_path="HEALS.md", old_string=old, new_string=f"{new}\n\n{old}")
    transcript.ran("grep '## [HEAL-20260501-001]' HEALS.md 2>/dev/null").ran(
        "cat >> ERRORS.md <<E\n## [ERR-20260701-A1B] x\nE"
    )

    assert [m.entry_id for m in read(transcript).excerpt.mentions] == ["HEAL-20260701-002", "ERR-20260701-A1B"]


def rollout(*events, **meta):
    events = [("session_meta", {"id": "codex-1", "cwd": "/srv/app", **meta}), *events]
    records = [
        {"timestamp": f"2026-07-01T09:00:{second:02}Z", "type": kind, "payload": payload}
        for second, (kind, payload) in enumerate(events)
    ]
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_a_codex_rollout_is_read(read):
    reading = read(
        rollout(
            (
                "response_item",
                {"type": "function_call", "name": "shell", "call_id": "1", "arguments": '{"cmd": "yarn"}'},
            ),
            (
                "response_item",
                {
                    "type": "function_call_output",
                    "call_id": "1",
                    "output": "Exit code: 127\nOutput:\nsh: yarn: not found",
                },
            ),
            ("response_item", {"type": "message", "role": "user", "content": [{"text": "Use pnpm."}]}),
            ("event_msg", {"type": "user_message", "message": "# Files\na.py\n## My request for Codex:\nUse pnpm."}),
            ("event_msg", {"type": "agent_message", "message": "Will do."}),
            ("compacted", {"message": "Use pnpm."}),
        )
    )

    [turn], [failure] = reading.excerpt.turns, reading.excerpt.failures
    assert (turn.text, turn.line, turn.actions[0].target, turn.reply) == ("Use pnpm.", 5, "yarn", "Will do.")
    assert failure.signature == "command not found: yarn"
    assert (reading.bookmark.memory.cwd, reading.bookmark.memory.sessions) == ("/srv/app", ["codex-1"])


@pytest.mark.parametrize(("originator", "typed"), [("codex_exec", []), ("codex_sdk_ts", ["Never guess."])])
def test_the_opening_prompt_of_codex_exec_is_a_scripts(read, originator, typed):
    prompt = ("event_msg", {"type": "user_message", "message": "Never guess."})

    assert typed_texts(read(rollout(prompt, source="exec", originator=originator))) == typed


def test_a_codex_sub_agent_belongs_to_its_parent_and_has_no_person(read):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
    reading = read(rollout(("event_msg", {"type": "user_message", "message": "Never guess."}), source=source))

    assert typed_texts(reading) == []
    assert reading.bookmark.memory.sessions == ["codex-1", "parent"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type": "user", "mess', "not valid JSON"),
        (b"[1, 2]", "not a JSON object"),
        (b'{"type": "user", "message": {"content": 7}}', "unexpected shape"),
        (b'{"a":' * 50_000, "nested too deeply"),
        (b'{"type": "progress", "content": [' + b"{}," * 300_000 + b"{}]}", "more than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_line_is_named_and_the_rest_is_read(read, line, cause):
    reading = read(Transcript().said("Before").bytes + line + b"\n" + Transcript().said("After").bytes)

    [problem] = reading.problems
    assert (problem.line, typed_texts(reading)) == (2, ["Before", "After"])
    assert cause in problem.message


def test_new_record_types_and_blank_lines_pass_quietly(read):
    reading = read(Transcript().record("novelty", message="text", cwd=3).said("Hello").bytes + b"\n  \n")

    assert (typed_texts(reading), reading.problems) == (["Hello"], [])


def test_damage_that_leaves_a_record_readable_costs_nothing(read):
    odd = Transcript().said("a<nul>b<half>c").bytes.replace(b"<nul>", rb"\u0000").replace(b"<half>", rb"\ud83d")

    reading = read(b"\0" * 500 + odd)

    assert (typed_texts(reading), reading.problems) == (["ab?c"], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_transcript_that_was_saved_again_reads_the_same(read, encoding, line_end):
    transcript = corrected("勝手にコミットしないでください")

    resaved = read(transcript.bytes.decode().replace("\n", line_end).encode(encoding))

    assert (resaved.excerpt, resaved.problems) == (read(transcript).excerpt, [])


@pytest.mark.parametrize(
    "content",
    [
        b"name,age\n1,2\n",
        b'{"role": "user", "content": "hi"}\n',
        b"\x89PNG\r\n\x1a\n",
        b'{"type": "log", "message": {}}\n',
    ],
)
def test_an_unknown_format_is_named_as_such(read, content):
    [problem] = read(content).problems

    assert problem.message.startswith("unknown format")


def test_a_line_past_the_limit_is_skipped(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", reader.MEGABYTE)

    reading = read(Transcript().said("Before").said("x" * 3 * reader.MEGABYTE).said("After"))

    assert [(problem.line, problem.message) for problem in reading.problems] == [
        (2, "longer than the limit of 1 MB; line skipped")
    ]
    assert [(turn.line, turn.text) for turn in reading.excerpt.turns] == [(1, "Before"), (3, "After")]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.jsonl"
    with path.open("wb") as sparse:
        sparse.truncate(reader.MAX_FILE_BYTES + 1)

    assert "larger than the limit of 8 GB" in read_transcript(path).problems[0].message


def test_warnings_are_capped_but_every_broken_line_is_counted(read):
    reading = read(Transcript().said("Hello").bytes + b"junk\n" * 500)

    assert (len(reading.problems), reading.bookmark.bad_lines) == (reader.MAX_PROBLEMS + 1, 500)


_WORDS = "type uuid sessionId timestamp message content text input name is_error payload attachment operation prompt "
_WORDS += "user assistant tool_use tool_result queue-operation enqueue event_msg user_message response_item arguments "
_WORDS += "function_call session_meta command edits 0001-01-01T00:00:00+09:00"
_words = st.sampled_from(_WORDS.split())
_values = st.recursive(
    _words | st.text(max_size=8) | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_words, inner, max_size=4),
    max_leaves=8,
)


def _places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, child in children:
        yield value, key
        yield from _places(child)


@given(data=st.data(), junk=st.binary(max_size=30))
def test_no_input_crashes_the_reader_or_stops_the_rest(read, data, junk):
    call = {"type": "function_call", "name": "shell", "call_id": "1", "arguments": '{"command": ["sh", "-c", "ls"]}'}
    last_words = ("event_msg", {"type": "user_message", "message": "The end"})
    claude = corrected().failed("Exit code 1").queue("enqueue", "wait").queue("remove").said("The end").bytes
    *lines, last = data.draw(st.sampled_from([claude, rollout(("response_item", call), last_words)])).splitlines()
    records = [json.loads(line) for line in lines]
    for holder, key in data.draw(st.lists(st.sampled_from(list(_places(records))), max_size=4)):
        holder[key] = data.draw(_values)

    reading = read(b"\n".join([*(json.dumps(record).encode() for record in records), junk, last]))

    assert typed_texts(reading)[-1] == "The end"


def test_every_labelled_turn_of_the_public_transcripts_is_read(shared_data):
    labels = [json.loads(line) for line in (shared_data / "transcripts-labels.jsonl").read_text().splitlines()]
    folder = shared_data / "transcripts"

    read_at = {
        (path, turn.line)
        for path in {label["path"] for label in labels}
        for turn in read_transcript(folder / path).excerpt.turns
    }

    unread = {(label["path"], label["line"]) for label in labels} - read_at
    # The labels include a few messages of a hook or a sub-agent, and an image with no words.
    lines = [(folder / path).read_text().split("\n")[line - 1] for path, line in unread]
    assert all(re.search(r'hook|<agent-notification>|"\[Image #\d+\]"', line) for line in lines)
    assert len(unread) < len(labels) / 100
