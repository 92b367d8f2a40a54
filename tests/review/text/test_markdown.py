"""Text from outside stays text in the daily log."""

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.review.text.markdown import section_blocks
from bot.review.views.rows import Section


@given(st.lists(st.sampled_from([*"ab1_*`[]()<>!#-+=|~&;:.\\ ", "lt", "http://", "\n"]), min_size=1).map("".join))
@example("# <img src=x> [a](b) **c** `d` | e &lt; _f_ buy_and_hold")
@example("1. one")
@example("---")
def test_text_stays_text_in_markdown(text):
    if not text.strip():
        text = "a"
    source = "\n\n".join(section_blocks(Section("", text, [{"note": text}], notes=[text])))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}
    rendered = ["".join(child.content for child in children).split() for children in inlines]
    assert rendered == [text.split(), ["note"], text.split(), text.split()]
