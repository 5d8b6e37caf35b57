"""The judge: output formats, repair, and what it refuses to guess."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmplan
from llmplan import Board, InputError, Tree, Turn
from llmplan.llm.judge_forms import read_labels, read_tree
from llmplan.llm.standin import StandIn, completion

BOARD = Board.from_fen("9/4W4/4B4/9")
LINES = '{"lines": [["1,3", "1,2", "1,5"], ["0,4"]]}'
TREE = [["1,3", ["1,2", ["1,5"]]], ["0,4"]]
TURNS = [Turn(BOARD, (1, 3), trace=f"Trace {i}.") for i in range(3)]


def judged(server, record, turns=TURNS, **options):
    with llmplan.Client(record, concurrency=1, **options) as client:
        return llmplan.Judge(client, llmplan.Service(base_url=server.url, model="j", max_tokens=8)).trees(
            turns
        )


@pytest.mark.parametrize(
    "answer",
    [
        LINES,
        f"Here you are [sic]:\n```json\n{LINES}\n```\nI hope [1] helps.",
        f"{LINES} as asked [done]",
        f'First {{"lines": []}}, but on reflection {LINES}',
        "{lines: [['m 1 3', '(1, 2)', [1, 5]], ['0,4'],],}",
        LINES[:-1],
        '[["1,3", "1,2", "1,5"], ["0,4"]]',
        json.dumps({"trees": TREE}),
        json.dumps({"note": "fine", "lines": [["1,3", "1,2", "1,5"], ["0,4"]]}),
        f"```\n{json.dumps(TREE)}\n```",
    ],
)
def test_untidy_answers(answer):
    assert read_tree(answer, (1, 3)).to_nested() == TREE


@pytest.mark.parametrize(
    "answer", ["", "None.", '{"lines": "1,3"}', '{"lines": [["1,3", "left"]]}', "[" * 5000]
)
def test_nothing_is_guessed(answer):
    with pytest.raises(InputError):
        read_tree(answer, (1, 3))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1, max_size=5), max_size=6)
)
def test_any_tree_survives_both_forms(lines):
    tree = Tree.from_lines(lines)
    assert read_tree(json.dumps({"lines": [[f"{r},{c}" for r, c in line] for line in lines]}), None) == tree
    assert read_tree(json.dumps({"trees": tree.to_nested()}), None) == tree


@pytest.mark.parametrize(
    "wrong",
    [
        {"index": 1},
        {"label": "OTHER"},
        {"candidate": None},
        {"mentions": 3},
        {"mentions": [{"cell": "1,3", "depth": 0}]},
    ],
)
def test_wrong_labels(wrong):
    item = {"index": 0, "label": "BRANCH_START", "candidate": "1,3", "mentions": []}
    assert read_labels(json.dumps({"paragraphs": [item]}), [(0, 5)])[0].candidates == ((1, 3),)
    with pytest.raises(InputError):
        read_labels(json.dumps({"paragraphs": [item | wrong]}), [(0, 5)])


@pytest.mark.parametrize("refused", [[], ["json_schema"], ["json_schema", "json_object"]])
def test_the_best_format_on_offer_is_found_once(refused, tmp_path):
    def answer(request):
        return (400, {"error": "No"}) if request.get("response_format", {}).get("type") in refused else LINES

    with StandIn(answer) as server:
        turns, failures = judged(server, tmp_path / "r")
        assert not failures and [(t.tree.to_nested(), t.extractor) for t in turns] == [(TREE, "judge")] * 3
        assert judged(server, tmp_path / "r") == judged(server, tmp_path / "r", offline=True) == (turns, [])
    assert len(server.seen) == 3 + len(refused)


def test_a_bad_answer_goes_back_with_the_reason(tmp_path):
    with StandIn(lambda request: LINES if "cannot be used" in str(request) else "A fine trace!") as server:
        assert judged(server, tmp_path / "r", TURNS[:1])[0][0].tree.to_nested() == TREE


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("No idea.", "no valid answer"), ((200, completion(LINES[:-8], "length")), "cut off")],
)
def test_a_failed_trace_has_no_tree(answer, cause, tmp_path):
    with StandIn(lambda _: answer) as server:
        turns, failures = judged(server, tmp_path / "r")
    assert [turn.tree for turn in turns] == [None] * 3 and cause in failures[0]
