import pytest

from graphwalks.core.formatting import escape_label, format_number, format_table


def test_escape_label_escapes_controls_but_not_joiners():
    assert escape_label("a\nb\u202e") == "a\\nb\\u202e"
    assert escape_label("می\u200cرود") == "می\u200cرود"


@pytest.mark.parametrize(
    ("value", "expected"), [(0.9999999, "0.9999999"), (1e-30, "1e-30"), (12345.6, "12,346")]
)
def test_format_number(value, expected):
    assert format_number(value) == expected


def test_format_table_aligns_wide_characters():
    assert (
        format_table(["a", "b"], [["東京", 0.5], ["x", 10.0]]) == "a       b\n東京  0.5\nx      10"
    )
