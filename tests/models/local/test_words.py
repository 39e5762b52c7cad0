import pytest

from ferrule.models.local.words import stream_words
from ferrule.models.local.writer import Piece
from ferrule.models.model import Delta, TextDelta

CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}'


def streamed(text: str, size: int) -> tuple[list[str], bool]:
    deltas: list[Delta] = []
    words, calls = stream_words((Piece(text[at : at + size]) for at in range(0, len(text), size)), deltas.append)
    pieces = [delta.text for delta in deltas if isinstance(delta, TextDelta)]
    assert "".join(pieces) == words
    return pieces, calls


@pytest.mark.parametrize("size", [1, 2, 5, 500])
@pytest.mark.parametrize(
    ("text", "words", "calls"),
    [
        (f"Let me look.\n<tool_call>{CALL}</tool_call>", "Let me look.", True),
        (f"So [TOOL_CALLS][{CALL}, {CALL}]", "So", True),
        ("So [TOOL_CALLS] []", "So", True),
        (f"<|python_tag|>{CALL}", "", True),
        ('Right. <function=weather>{"city": "Oslo"}', "Right.", True),
        (f" {CALL}", "", True),
        ('{"type": "function", ' + CALL[1:], "", True),
        (f"```json\n[{CALL}]\n```", "", True),
        ("If a <b and x[i] then <b>bold</b> or <tool", "If a <b and x[i] then <b>bold</b> or <tool", False),
        ('{"name": "Ana", "age": 3}', '{"name": "Ana", "age": 3}', False),
    ],
)
def test_markup_is_held_back_and_no_words_are_lost(text: str, words: str, calls: bool, size: int) -> None:
    pieces, has_call = streamed(text, size)
    assert ("".join(pieces), has_call) == (words, calls)


def test_plain_words_are_not_held() -> None:
    assert streamed("one two", 1)[0] == ["o", "n", "e", " t", "w", "o"]


def test_leading_space_is_passed_over_once() -> None:
    assert streamed("\n" * 1_000_000 + "Hi", 2_000_000)[0] == ["Hi"]  # Hours, if it is tried again from each place.
