"""Positions and edits, against an independent reading of the protocol."""

import pytest
from helpers.editor import applied
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import converters, types

from flake8_mlbugs.server.texts import Text

TEXTS = st.lists(st.sampled_from(["a", "é", "😀", "\n", "\r\n", "\x0c", "\u2028"]), max_size=12).map("".join)
AS_JSON = converters.get_converter().unstructure


@settings(derandomize=True, max_examples=100, deadline=None)
@given(TEXTS, TEXTS)
def test_edits_turn_one_text_into_the_other(old, new):
    edits = Text(old, "utf-16").edits_to(Text(new, "utf-16"))
    assert applied(old, AS_JSON(edits)) == new
    for edit in reversed(edits):
        old = Text(old, "utf-16").changed(edit.range, edit.new_text)
    assert old == new


@pytest.mark.parametrize(("encoding", "units"), [("utf-8", 9), ("utf-16", 4), ("utf-32", 3)])
def test_each_encoding_counts_its_own_units(encoding, units):
    text = Text("\ufeffé😀x", encoding)
    assert text.position(1, 3) == types.Position(0, units)
    assert text.place(types.Position(0, units)) == (1, 3)
