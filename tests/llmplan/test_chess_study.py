"""The chess study's controls, its cache, and its checks against a plain walk through the trees."""

from dataclasses import replace

import pytest

from llmplan import InputError, Tree, Turn, make_game, simulate_turns
from llmplan.models.choices import prepare, usable
from llmplan.studies.chess.material import LOSS, MATE, node_table
from llmplan.studies.chess.study import WRITERS, chess_study, control_turns
from llmplan.studies.chess.trees import read_trees


@pytest.fixture(scope="module")
def turns():
    return simulate_turns(
        replace(WRITERS[0], breadth=3, expands_others=1, temperature=0, distraction=1.5), 50, game="chess"
    )


def test_sound_lines_and_refutations_match_a_plain_walk(turns):
    def pawns(board, basis="settled"):
        material, _, mate, *_ = board.rules.feature_table([board], basis)[0]
        return material + MATE * mate

    kept, sound, refuted = usable(turns)[0], 0, set()
    for number, turn in enumerate(kept):
        good, floor = {}, pawns(turn.board, "static") - LOSS
        for line, _, before, after in turn.tree.walk(turn.board):
            good[line] = len(line) == 1 or (good[line[:-1]] and pawns(before) + pawns(after) < LOSS)
            if len(line) == 2 and max(-pawns(before), pawns(after)) <= floor:
                refuted.add((number, line[0]))
        sound += sum(good.values())
    nodes = node_table(kept, prepare(kept, "full-tree", "settled"))
    assert nodes["sound_line"].sum() == sound < len(nodes)
    assert (nodes["losing"] & nodes["refuted"]).sum() == len(refuted) > 0


def test_the_controls_go_through_the_extractor(turns, tmp_path):
    controls = control_turns(turns, 3, seed=0)
    assert all(turn.simulated and turn.tree is None for turn in controls)
    assert [turn.tree.breadth for turn in read_trees(controls, tmp_path)[0]["default"]] == [4] * 6


def test_trees_are_made_again_for_another_text_and_for_a_torn_file(tmp_path):
    turn = Turn(make_game("chess").board(), "e2e4", trace="If I play e4, they reply e5.")
    read_trees([turn], tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:20])
    for text, reply in ((turn.trace, "e7e5"), ("If I play e4, they reply c5.", "c7c5")):
        trees, texts = read_trees([replace(turn, trace=text)], tmp_path)
        assert trees["default"][0].tree == Tree.from_lines([["e2e4", reply]]) and not texts["reused"][0]


def test_another_game_is_refused():
    with pytest.raises(InputError, match="takes turns of chess, not of four-in-a-row"):
        chess_study(simulate_turns("deep", 2))
