import pytest
from hypothesis import given
from hypothesis import strategies as st

from nido.formats.rulefiles.undoing import contains_edit, without_edit


@given(st.permutations(range(6)), st.integers(1, 5), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_an_added_line_comes_out_whatever_was_added_after_it(order, moment, newline, has_final_newline):
    def text(numbers):
        return newline.join(["# Rules", *(f"- Rule {n}" for n in sorted(numbers))]) + newline * has_final_newline

    before, after, current = text(order[:moment]), text(order[: moment + 1]), text(order)

    undone = without_edit(before, after, current)

    assert undone == text(set(order) - {order[moment]})
    assert (contains_edit(before, after, current), contains_edit(before, after, undone)) == (True, False)


@pytest.mark.parametrize("after", ["a\nnew\nc\n", "a\nc\n"])
def test_a_replaced_or_removed_line_comes_back_in_its_place(after):
    assert without_edit("a\nb\nc\n", after, f"top\n{after}end\n") == "top\na\nb\nc\nend\n"


def test_a_line_that_was_there_already_is_held_only_if_it_is_there_twice():
    assert [contains_edit("a\n", "a\na\n", current) for current in ("a\nb\n", "a\nb\na\n")] == [False, True]
