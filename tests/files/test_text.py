"""Bytes as text."""

import pytest

from neurosep.files.text import as_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["größe\r1\r2\r", "é", "µV", "°C", "€5", "“œuvre”\r\n", "plain"])
def test_short_western_words_are_read_in_each_encoding(text, encoding):
    assert as_text(text.encode(encoding)) == text


def test_a_byte_that_windows_leaves_undefined_spoils_nothing_else():
    assert as_text(b"gr\xf6\xdfe \x81").startswith("größe ")


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf"])
def test_no_text_is_no_fault(data, caplog):
    assert as_text(data) == ""
    assert not caplog.records
