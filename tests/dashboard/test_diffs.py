from nido.dashboard.diffs import build_file_diff
from nido.dashboard.templatetags.nido import with_code
from nido.proposals.change import FileChange


def rows(before, after):
    [hunk] = build_file_diff(FileChange("a.md", before.encode(), after.encode())).hunks
    return hunk


def styled(row, style):
    return "".join(piece.text for piece in row.pieces if style in piece.classes)


def test_within_a_line_words_are_marked_in_english_and_characters_in_japanese():
    assert styled(rows("- Status: open\n", "- Status: opened\n")[1], "changed") == "opened"
    assert styled(rows("状態は未対応です\n", "状態は対応済です\n")[1], "changed") == "済"


def test_lines_that_are_not_alike_are_not_marked():
    assert styled(rows("apples\n", "Run the tests.\n")[1], "changed") == ""


def test_invisible_characters_are_shown():
    assert styled(rows("", "a\u200bb\u202ec\r\n")[0], "invisible") == "U+200BU+202ECR"


def test_source_that_looks_like_a_diff_is_shown_as_it_is():
    shown = rows("-- a\n", "++ b\n@@ -1 +1 @@")

    assert [(row.kind, styled(row, "").strip()) for row in shown] == [
        ("removed", "-- a"),
        ("added", "++ b"),
        ("added", "@@ -1 +1 @@"),
        ("note", "No newline at end of file"),
    ]


def test_in_a_quote_only_code_is_set_apart():
    quote = "Run `a<b`:\n```sh\nmake\n```\n**now**"

    assert with_code(quote) == "Run <code>a&lt;b</code>:\n<code>make</code>\n**now**"
