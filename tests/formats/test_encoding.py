"""Bytes become the text that their author saw, and an edit keeps the rest of them."""

import codecs
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nido.formats.encoding import Uneditable, decode, decode_file, edit_log_text, edit_text

JAPANESE = "## 手で書き換えない\r\n- 再発回数: 2\r\n"
CHINESE = "## 依赖安装失败\n状态\n先运行测试，再提交。\n"
SAVED = [
    (JAPANESE, b"", "utf-8"),
    (JAPANESE, codecs.BOM_UTF8, "utf-8"),
    (JAPANESE, codecs.BOM_UTF16_LE, "utf-16-le"),
    (JAPANESE, codecs.BOM_UTF16_BE, "utf-16-be"),
    (JAPANESE, codecs.BOM_UTF32_LE, "utf-32-le"),
    (JAPANESE, b"", "utf-16-le"),
    (JAPANESE, b"", "cp932"),
    (JAPANESE, b"", "utf-32-le"),
    (JAPANESE, b"", "gbk"),
    ("- 症状: x\n", b"", "cp932"),
    ("**Status**：open\n", b"", "gbk"),
    (CHINESE, b"", "gbk"),
    ("It’s a café — configuração não válida\n", b"", "cp1252"),
    ("Don’t\n", b"", "cp1252"),
]


@pytest.mark.parametrize(("text", "mark", "encoding"), SAVED)
def test_text_is_read_as_it_was_saved(text, mark, encoding):
    assert decode(mark + text.encode(encoding)) == text


@pytest.mark.parametrize(("text", "mark", "encoding"), SAVED)
def test_an_edit_keeps_the_encoding_and_the_mark(text, mark, encoding):
    assert edit_log_text(mark + text.encode(encoding), lambda old: old + "more") == mark + (text + "more").encode(
        encoding
    )


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_gbk_appended_to_utf8_is_read_with_a_warning_and_keeps_its_bytes(mark):
    data = mark + JAPANESE.encode() + CHINESE.encode("gbk")

    assert decode(data) == JAPANESE + CHINESE
    assert "mixes encodings" in decode_file(data).warning
    assert edit_log_text(data, lambda old: old.replace("2", "3")) == data.replace(b"2", b"3")
    with pytest.raises(Uneditable, match="mixes encodings"):
        edit_log_text(data, lambda old: old.replace("## ", "# "))


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        (JAPANESE, "utf-16", "UTF-16"),
        ("Plain", "utf-16-le", "UTF-16"),
        (JAPANESE, "cp932", "Shift_JIS"),
        (CHINESE, "gbk", "GBK"),
    ],
)
def test_another_encoding_is_named_and_a_rule_file_in_it_is_not_edited(text, encoding, name):
    assert f"read as {name}" in decode_file(text.encode(encoding)).warning
    with pytest.raises(Uneditable, match=r"not UTF-8.*Save it as UTF-8"):
        edit_text(text.encode(encoding), str.upper)


def test_utf8_is_read_without_loading_the_detector():
    script = "import sys, nido.formats.encoding as e; e.decode('é'.encode()); assert 'chardet' not in sys.modules"

    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_file_cut_inside_a_character_loses_only_that_character():
    assert decode("手で書き換えない".encode()[:-1]) == "手で書き換えな\ufffd"


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(Uneditable, match="cannot hold '🙂'"):
        edit_log_text(JAPANESE.encode("cp932"), lambda old: old + "🙂")


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE]), st.binary())
def test_any_bytes_are_read_and_either_kept_or_refused(mark, body):
    decode(mark + body).encode()
    try:
        kept = edit_log_text(mark + body, lambda old: old)
    except Uneditable:
        return
    assert kept == mark + body


@pytest.mark.parametrize(
    "text", ["違います。npmではなくpnpmを使ってください。", "Don’t use npm — use pnpm", "Größe ändern"]
)
def test_one_cut_character_costs_only_that_character(text):
    assert decode(f"{text}あ".encode()[:-1]) == f"{text}\ufffd"
