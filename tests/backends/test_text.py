from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.backends.text import ReplyText


def feed(text, chunks):
    pieces = []
    for chunk in chunks:
        pieces.append(text.add(chunk))
        if text.stopped:
            break
    return [*pieces, text.flush()]


@settings(derandomize=True, database=None)
@given(st.text("ab😀語", max_size=30), st.text("ab😀語", min_size=1, max_size=4), st.integers(1, 5))
def test_pieces_join_to_the_text_before_the_stop_however_it_is_split(whole, stop, size):
    data, text = whole.encode(), ReplyText((stop,))
    pieces = feed(text, [data[at : at + size] for at in range(0, len(data), size)])
    assert "".join(pieces) == text.released == whole.partition(stop)[0]
    assert text.stopped == (stop in whole)


def test_the_earliest_stop_in_a_token_wins():
    assert feed(ReplyText(("c", "b", "")), [b"abc"]) == ["a", ""]


def test_half_a_character_at_the_end_is_left_out():
    assert "".join(feed(ReplyText(()), [b"a", "😀".encode()[:2]])) == "a"


def test_stop_strings_begin_after_the_thinking():
    chunks = [b"<think>", b"a\nb", b"</th", b"ink>", b"\n\n", b"c", b"\nd"]
    assert "".join(feed(ReplyText(("\n",)), chunks)) == "<think>a\nb</think>\n\nc"
    assert "".join(feed(ReplyText(("\n",), "<think>"), chunks[1:])) == "a\nb</think>\n\nc"
