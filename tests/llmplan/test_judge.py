"""The judge: output formats, repair, and what it refuses to guess."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llmplan
from llmplan import Board, InputError, Tree, Turn
from llmplan.judge.forms import check_written, read_labels, read_tree
from llmplan.llm.standin import StandIn, completion

BOARD = Board.from_fen("9/4W4/4B4/9")
LINES = '{"lines": [["1,3", "1,2", "1,5"], ["0,4"]]}'
TREE = [["1,3", ["1,2", ["1,5"]]], ["0,4"]]
TURNS = [Turn(BOARD, (1, 3), trace=f"{i}. If (1,3) then (1,2) and (1,5). Or (0,4).") for i in range(3)]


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
    assert read_tree(answer, BOARD, (1, 3)).to_nested() == TREE


@pytest.mark.parametrize(
    "answer", ["", "None.", '{"lines": "1,3"}', '{"lines": [["1,3", "left"]]}', "[" * 5000]
)
def test_nothing_is_guessed(answer):
    with pytest.raises(InputError):
        read_tree(answer, BOARD, (1, 3))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1, max_size=5), max_size=6)
)
def test_any_tree_survives_both_forms(lines):
    tree = Tree.from_lines(lines)
    assert (
        read_tree(json.dumps({"lines": [[f"{r},{c}" for r, c in line] for line in lines]}), BOARD, None)
        == tree
    )
    assert read_tree(json.dumps({"trees": tree.to_nested()}), BOARD, None) == tree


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
    assert read_labels(json.dumps({"paragraphs": [item]}), [(0, 5)], BOARD)[0].candidates == ((1, 3),)
    with pytest.raises(InputError):
        read_labels(json.dumps({"paragraphs": [item | wrong]}), [(0, 5)], BOARD)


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


def test_a_move_that_the_trace_never_names_is_refused_and_asked_for_again(tmp_path):
    with StandIn(lambda _: '{"lines": [["1,3", "2,7"]]}') as server:
        assert "never names 2,7" in judged(server, tmp_path / "r", TURNS[:1])[1][0]
        server.answer = lambda _: LINES
        for _ in range(2):
            assert judged(server, tmp_path / "r", TURNS[:1])[0][0].tree.to_nested() == TREE
    assert len(server.seen) == 3


def test_the_authors_judge_names_only_cells_that_we_find(data):
    turns = [turn for turn in llmplan.read_turns(data("fiar/traces.jsonl")) if turn.trace]
    refused = 0
    for turn in turns:
        try:
            check_written(
                ((turn.board, line[-1]) for line in turn.tree.lines()), turn.trace, turn.board, turn.move
            )
        except InputError:
            refused += 1
    assert refused <= 0.04 * len(turns)


def test_a_chess_judge_may_write_san(tmp_path):
    turn = Turn(
        llmplan.make_game("chess").board(), "e2e4", trace="After 1. e4 e5 I have Nf3. Or the knight to c3?"
    )
    with StandIn(lambda _: '{"lines": [["e4", "e7e5", "Nf3"], ["b1c3"]]}') as server:
        assert judged(server, tmp_path / "r", [turn])[0][0].tree.to_nested() == [
            ["e2e4", ["e7e5", ["g1f3"]]],
            ["b1c3"],
        ]
        server.answer = lambda _: '{"lines": [["e4", "c5"]]}'
        assert "never names c7c5" in judged(server, tmp_path / "other", [turn])[1][0]
    assert "a player of chess" in server.answered[0]["messages"][0]["content"]
