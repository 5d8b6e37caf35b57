"""Every form in which services return reasoning and a move."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmplan
from llmplan.readers.marks import KNOWN

MOVE, DRAFT = "<next_move>m 1 5</next_move>", "<next_move>m 0 0</next_move>"
IDEA = f"Perhaps {DRAFT}, or not."


def parse(message, finish="stop", **more):
    message = {"content": message} if isinstance(message, str) else message
    return llmplan.parse_reply({"finish_reason": finish, "message": message, **more})


@pytest.mark.parametrize(
    "message",
    [
        {"content": MOVE, "reasoning_content": IDEA},
        {"content": MOVE, "reasoning": IDEA, "reasoning_content": ""},
        {"content": MOVE, "thinking": IDEA},
        {
            "content": MOVE,
            "reasoning_details": [{"type": "reasoning.text", "text": w} for w in (IDEA[:4], IDEA[4:])],
        },
        {"content": MOVE, "reasoning": IDEA, "reasoning_details": [{"type": "reasoning.text", "text": IDEA}]},
        {
            "content": MOVE,
            "reasoning": IDEA,
            "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}],
        },
        {"content": [{"type": "thinking", "thinking": [{"text": IDEA}]}, {"type": "text", "text": MOVE}]},
        {"content": f"<think>{IDEA}</think>{MOVE}", "reasoning_content": IDEA},
        {"content": f"{IDEA}\n{MOVE}", "reasoning_content": IDEA},
        {"content": None, "reasoning_content": f"{IDEA}</think>{MOVE} Good luck"},
        f"<think>\n{IDEA}\n</think>\n\n{MOVE}",
        f"{IDEA}</think>{MOVE}",
        f"<THINKING>{IDEA}</THINKING>{MOVE}",
        f"[THINK]{IDEA}[/THINK]{MOVE}",
        f"◁think▷{IDEA}◁/think▷{MOVE}",
        f"analysis{IDEA}assistantfinal{MOVE}",
        f"<|channel|>analysis<|message|>{IDEA}<|end|><|start|>assistant<|channel|>final<|message|>{MOVE}<|return|>",
    ],
)
def test_reasoning_is_found_once_and_its_draft_is_no_move(message):
    reply = parse(message)
    assert (reply.reasoning, reply.move, reply.summary) == (IDEA, (1, 5), False)


@pytest.mark.parametrize(
    "text",
    [
        "<next_move> M 1  5 </next_move>",
        "<NEXT_MOVE>\nm 1, 5\n</NEXT_MOVE>",
        "**<next_move>`m 1 5`</next_move>**",
        "<next_move>(1, 5)</next_move>",
        "<next_move>m <1> <5></next_move>",
        "<next_move>row 1, column 5</next_move>",
        "<next_move>m 1 5",  # the closing tag was the stop sequence
        f"{DRAFT} No, rather {MOVE}",
        f"{MOVE} in the form <next_move>m ROW COL</next_move>",
        f"I answer in <next_move> tags: {MOVE}",
        f"<think>Nothing else works. {MOVE}",
    ],
)
def test_spellings(text):
    assert parse(text).move == (1, 5)


@pytest.mark.parametrize(
    ("message", "finish"),
    [
        (f"<think>{IDEA}", "length"),
        (f"<think>{IDEA}", "stop"),
        (f"<think>Maybe {DRAFT}", "length"),
        ("<think>Maybe <next_move>m 0 0", "stop"),  # a stop sequence fired in the reasoning
        (IDEA, "length"),  # the opening tag may have been in the prompt
        (f"analysis{IDEA}", "length"),
        (f"<think>{DRAFT}</think>", "stop"),
        (f"<think>{DRAFT}</think>I resign.", "stop"),
        ({"content": None, "reasoning": f"Maybe {DRAFT}"}, "insufficient_system_resource"),
        ({"content": "<next_move>m 1 1", "reasoning": "Hm."}, "length"),
        *(
            (f"{MOVE} <next_move>{bad}</next_move>", "stop")
            for bad in ("m 4 0", "m 0 9", "m -1 2", "m 1 2 3", "m 1.5")
        ),
        ({"content": None}, "stop"),
    ],
)
def test_no_move(message, finish):
    assert parse(message, finish).move is None


def test_a_move_stands_if_only_the_words_after_it_are_cut():
    assert parse(f"<think>Hm.</think>{MOVE} because", "length").move == (1, 5)
    assert parse({"content": None, "reasoning": f"So {MOVE}"}).move == (1, 5)
    assert parse({"content": None, "reasoning": f"So {MOVE}"}, stop_reason="\n\n").move is None


def test_summaries_are_marked():
    details = [{"type": "reasoning.summary", "summary": "In short."}]
    for message in (
        {"reasoning": "In short.", "reasoning_details": details},
        {"reasoning": {"summary": "In short."}},
    ):
        reply = parse({"content": MOVE, **message})
        assert (reply.reasoning, reply.summary) == ("In short.", True)


PIECES = st.lists(
    st.sampled_from([MOVE, DRAFT, "<think>", "</think>", "analysis", "<next_move>", "\ud800", " a"])
)
VALUES = st.recursive(
    st.none() | st.integers() | PIECES.map("".join),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "text", "summary"]), inner)
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(["content", "reasoning", "reasoning_details"]), VALUES), VALUES)
def test_any_message_gives_a_reply_that_can_be_saved(message, finish):
    reply = parse(message, finish)
    assert reply.move in (None, (1, 5), (0, 0))
    assert (reply.reasoning + reply.answer).encode() is not None


@pytest.mark.parametrize(
    "message",
    [
        *(
            {
                "reasoning": "In short.",
                "reasoning_details": [{"type": "reasoning.text", "text": "In short.", "format": f}],
            }
            for f in ("anthropic-claude-v1", "google-gemini-v1", "openai-responses-v1")
        ),
        {
            "reasoning_content": "In short.",
            "thinking_blocks": [{"type": "thinking", "thinking": "In short.", "signature": "E1"}],
        },
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]},
        {"thinking_blocks": [{"type": "redacted_thinking", "data": "x"}]},
        {"content": f"<thought>In short.</thought>{MOVE}", "extra_content": {"google": {"thought": True}}},
        {"content": [{"text": "In short.", "thought": True}, {"text": MOVE}]},
    ],
)
def test_withheld_reasoning_is_known_by_its_format(message):
    reply = parse({"content": MOVE} | message)
    assert reply.summary and reply.move == (1, 5)


@pytest.mark.parametrize(
    ("reasoning", "usage", "withheld"),
    [
        ("", {"reasoning_tokens": 64}, True),
        ("", {"completion_tokens": 3000}, True),
        ("In short.", {"completion_tokens": 3000, "reasoning_tokens": 2990}, True),
        ("(1,2) " * 600, {"completion_tokens": 3000, "reasoning_tokens": 2990}, False),
        ("", {"completion_tokens": 12, "reasoning_tokens": 2}, False),
    ],
)
def test_withheld_reasoning_is_known_by_the_bill(reasoning, usage, withheld):
    assert parse({"content": MOVE, "reasoning": reasoning}, usage=usage).summary == withheld


@pytest.mark.parametrize("marks", KNOWN.values())
def test_every_known_pair_of_marks(marks):
    for text in (IDEA.join(marks), IDEA + marks[1]):
        reply = parse(text + MOVE)
        assert (reply.reasoning, reply.answer, reply.move) == (IDEA, MOVE, (1, 5))


@pytest.mark.parametrize("marks", [("<|muse|>", "<|/muse|>"), ("<plan>", "</plan>"), ("[MULL]", "[/MULL]")])
def test_unknown_marks_give_no_move_until_they_are_declared(marks):
    choice = {"text": f"{IDEA.join(marks)}I resign."}
    reply = llmplan.parse_reply(choice)
    assert reply.unknown_mark == marks[0]
    assert reply.move is None
    assert llmplan.parse_reply(choice, marks=marks) == llmplan.Reply(IDEA, "I resign.", None, True, False)
